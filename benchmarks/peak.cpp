// Prints how many 32-bit operations a second the processor does, in vectors of BYTES bytes.
// Usage: peak THREADS. Sums run on the ports that logic does, and cannot be folded away.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

using Vector [[gnu::vector_size(BYTES)]] = uint32_t;

// Enough sums are independent to fill every port, and all fit in sixteen registers.
constexpr int VECTORS = 12, ROUNDS = 200'000, RUNS = 5;
constexpr std::chrono::duration<double> RUN_TIME{0.1};
thread_local volatile uint32_t opaque = 1;

void add_vectors() {
    Vector vectors[VECTORS];
    for (Vector& each : vectors) each = Vector{opaque, opaque, opaque, opaque};
    for (int round = 0; round < ROUNDS; ++round) {
#pragma GCC unroll 12
        for (int each = 0; each < VECTORS; ++each) vectors[each] += vectors[(each + 5) % VECTORS];
    }
    for (Vector& each : vectors)
        for (int word = 0; word < BYTES / 4; ++word) opaque = each[word];
}

int main(int, char** arguments) {
    std::vector<std::thread> threads(std::atoi(arguments[1]));
    long most = 0;
    for (int run = 0; run < RUNS; ++run) {
        const auto end = std::chrono::steady_clock::now() + RUN_TIME;
        std::atomic<long> calls{0};
        for (std::thread& thread : threads) {
            thread = std::thread{[&] {
                while (add_vectors(), std::chrono::steady_clock::now() < end) ++calls;
            }};
        }
        for (std::thread& thread : threads) thread.join();
        most = std::max(most, calls.load());
    }
    std::printf("%g\n", 1.0 * most * ROUNDS * VECTORS * (BYTES / 4) / RUN_TIME.count());
}
