// Runs a Verilated design with twoflop's stimulus and signature, one lane at a time on each thread.
// Usage: peer LANES TICKS THREADS SEED. Prints the signature and the seconds that the lanes took.

#include <atomic>
#include <chrono>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

// The whole model is in this translation unit, so that it inlines into the loop over ticks.
#include "model.h"

namespace {

using Root = Vpeer___024root;
constexpr uint64_t RESET_TICKS = 8;

// As in hdl/harness/scaffold.py.
uint32_t scramble(uint32_t word, uint32_t salt) {
    word = (word ^ salt) + 0x9E3779B9;
    word = (word ^ word >> 16) * 0x85EBCA6B;
    word = (word ^ word >> 13) * 0xC2B2AE35;
    return word ^ word >> 16;
}

// As in hdl/harness/generator.py.
class Generator {
    uint32_t s0, s1, s2, s3, window = 0;
    const uint32_t place;

    uint32_t word() {
        const uint32_t result = s0 + s3, shifted = s1 << 9;
        s2 ^= s0;
        s3 ^= s1;
        s1 ^= s2;
        s0 ^= s3;
        s2 ^= shifted;
        s3 = s3 << 11 | s3 >> 21;
        return result;
    }

public:
    Generator(uint32_t lane, uint64_t seed) : place{lane % 32} {
        const uint32_t low = seed, high = seed >> 32;
        uint32_t drawn = scramble(lane / 32, scramble(scramble(high, 0), low));
        const auto draw = [&] { return drawn = scramble(scramble(drawn, low), high); };
        s0 = draw();
        s1 = draw();
        s2 = draw();
        s3 = draw() | 1;
    }

    void begin_tick() { window = word(); }

    uint32_t bits() {
        const uint32_t low = window;
        window = word();
        return uint32_t((uint64_t{window} << 32 | low) >> place) ^ word();
    }
};

// As in hdl/harness/signature.py.
struct Signature {
    uint32_t state = 1;

    void add(uint32_t word) {
        const uint32_t top = state >> 18;
        state = ((state << 13 & 0x7FFFFFFF) | top) ^ top << 3 ^ word;
    }
};

#include "ports.h"

// Verilator's `eval` goes through every scheduling region by virtual calls, which for a small
// design takes far longer than its logic. A clock edge needs only two of the regions.
void edge([[maybe_unused]] Vpeer& model, Root& root, bool level) {
    root.clk = level;
#if defined(SEPARATE_REGIONS) && !defined(PUBLIC_EVAL)
    Vpeer___024root___eval_act(&root);
    if (level) Vpeer___024root___eval_nba(&root);
#else
    model.eval();
#endif
}

void stimulate(Root& root, Generator& generator, uint64_t tick) {
    root.resetting = tick < RESET_TICKS;
    generator.begin_tick();
    apply(root, generator);
}

#ifdef INLINE_MODEL
[[gnu::noinline, gnu::flatten]]
#endif
uint32_t run_ticks(Vpeer& model, Root& root, Generator generator, uint64_t ticks) {
    Signature signature;
    for (uint64_t tick = 1; tick <= ticks; ++tick) {
        observe(root, signature);
        stimulate(root, generator, tick);
        edge(model, root, false);
        edge(model, root, true);
    }
    return signature.state;
}

uint32_t run_lane(VerilatedContext& context, uint32_t lane, uint64_t ticks, uint64_t seed) {
    Vpeer model{&context, ""};
    Generator generator{lane, seed};
    stimulate(*model.rootp, generator, 0);
    model.eval();
    return run_ticks(model, *model.rootp, generator, ticks);
}

}  // namespace

int main(int count, char** arguments) {
    if (count != 5) return std::fputs("usage: peer LANES TICKS THREADS SEED\n", stderr), 2;
    const auto number = [&](int index) { return std::strtoull(arguments[index], nullptr, 10); };
    const uint64_t lanes = number(1), ticks = number(2), seed = number(4);
    std::atomic<uint64_t> next{0};
    std::atomic<uint32_t> low{0}, high{0};

    const auto start = std::chrono::steady_clock::now();
    std::vector<std::thread> threads(number(3));
    for (std::thread& thread : threads) {
        thread = std::thread{[&] {
            VerilatedContext context;
            context.threads(1);
            context.quiet(true);
            for (uint64_t lane; (lane = next++) < lanes;) {
                const uint32_t state = run_lane(context, lane, ticks, seed);
                const uint32_t share = scramble(scramble(lane, 0), state);
                low += share;
                high += scramble(share, lane);
            }
        }};
    }
    for (std::thread& thread : threads) thread.join();
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    std::printf("%08" PRIx32 "%08" PRIx32 " %.9f\n", high.load(), low.load(), seconds.count());
}
