// Runs a Verilated design with twoflop's stimulus and signature, one lane at a time on each thread.
// Usage: peer LANES TICKS THREADS SEED. Prints the signature and the seconds that the lanes took.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <iterator>
#include <thread>
#include <vector>

// The whole model is in this translation unit, so that it inlines into the loop over ticks.
#include "model.h"

namespace {

using Root = Vpeer___024root;

// As in hdl/drivers/builder.py.
uint32_t scramble(uint32_t word, uint32_t salt) {
    word = (word ^ salt) + 0x9E3779B9;
    word = (word ^ word >> 16) * 0x85EBCA6B;
    word = (word ^ word >> 13) * 0xC2B2AE35;
    return word ^ word >> 16;
}

// The words from which a lane's group starts.
class Draws {
    const uint32_t low, high;
    uint32_t drawn;

public:
    Draws(uint32_t lane, uint64_t seed)
        : low(seed), high(seed >> 32), drawn{scramble(lane / 32, scramble(scramble(high, 0), low))} {}

    uint32_t next() { return drawn = scramble(scramble(drawn, low), high); }
};

// As in hdl/drivers/generator.py.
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
    Generator(uint32_t lane, Draws& draws)
        : s0{draws.next()}, s1{draws.next()}, s2{draws.next()}, s3{draws.next() | 1},
          place{lane % 32} {}

    void begin_tick() { window = word(); }

    uint32_t bits() {
        const uint32_t low = window;
        window = word();
        return uint32_t((uint64_t{window} << 32 | low) >> place) ^ word();
    }
};

// As in hdl/drivers/signature.py.
struct Signature {
    uint32_t state = 1;

    void add(uint32_t word) {
        const uint32_t top = state >> 18;
        state = ((state << 13 & 0x7FFFFFFF) | top) ^ top << 3 ^ word;
    }
};

struct Clock {
    CData Root::*level, Root::*late;  // `late` clocks the inputs, if they come later
    bool two_edged;
    uint32_t leader, delay, gap;  // the index of its phase; the times to its first and next edges
};

#include "ports.h"

constexpr size_t CLOCK_COUNT = std::size(CLOCKS);

// As in hdl/drivers/schedule.py.
class Schedule {
    uint32_t waits[CLOCK_COUNT];

public:
    explicit Schedule(Draws& draws) {
        uint32_t phases[std::size(LEADERS)] = {};
        if (std::size(LEADERS) > 1) {
            for (size_t each = 0; each < std::size(LEADERS); ++each)
                phases[each] = uint64_t{draws.next()} * LEADERS[each] >> 32;
        }
        for (size_t each = 0; each < CLOCK_COUNT; ++each)
            waits[each] = phases[CLOCKS[each].leader] + CLOCKS[each].delay;
    }

    // Gives the clocks their edges for the next tick.
    void tick(Root& root) {
        const uint32_t interval = *std::min_element(waits, waits + CLOCK_COUNT);
        for (size_t each = 0; each < CLOCK_COUNT; ++each) {
            const bool edge = CLOCK_COUNT == 1 || waits[each] == interval;
            CData& level = root.*CLOCKS[each].level;
            level = CLOCKS[each].two_edged ? level ^ edge : edge;
            waits[each] = edge ? CLOCKS[each].gap : waits[each] - interval;
        }
    }
};

// Verilator's `eval` goes through every scheduling region by virtual calls, which for a small
// design takes far longer than its logic. These two call only the regions that can have work.
#if defined(SEPARATE_REGIONS) && !defined(PUBLIC_EVAL)
void notice_falls(Vpeer&, Root& root) { Vpeer___024root___eval_act(&root); }

void settle(Vpeer&, Root& root) {
    if (LOGIC_READS_CLOCKS) {
        for (bool first = true; Vpeer___024root___eval_ico(&root, first);) first = false;
    }
    do {
        while (Vpeer___024root___eval_act(&root)) {}
    } while (Vpeer___024root___eval_nba(&root) && !SETTLES_AT_ONCE);
}
#else
void notice_falls(Vpeer& model, Root&) { model.eval(); }
void settle(Vpeer& model, Root&) { model.eval(); }
#endif

// Nothing acts on the fall of a clock that is not two-edged.
void lower_clocks(Vpeer& model, Root& root) {
    bool any = false;
    for (const Clock& clock : CLOCKS) {
        if (clock.two_edged) continue;
        any = true;
        root.*clock.level = 0;
        if (INPUTS_COME_LATER) root.*clock.late = 0;
    }
    if (any) notice_falls(model, root);
}

void draw_inputs(Root& root, Generator& generator) {
    generator.begin_tick();
    apply(root, generator);
}

#ifdef INLINE_MODEL
[[gnu::noinline, gnu::flatten]]
#endif
uint32_t run_ticks(Vpeer& model, Root& root, Generator generator, Schedule schedule, uint64_t ticks) {
    Signature signature;
    for (uint64_t tick = 0; tick < ticks; ++tick) {
        observe(root, signature);
        draw_inputs(root, generator);
        lower_clocks(model, root);
        schedule.tick(root);
        settle(model, root);
        if (INPUTS_COME_LATER) {
            for (const Clock& clock : CLOCKS) root.*clock.late = root.*clock.level;
            settle(model, root);
        }
    }
    return signature.state;
}

uint32_t run_lane(VerilatedContext& context, uint32_t lane, uint64_t ticks, uint64_t seed) {
    Vpeer model{&context, ""};
    Root& root = *model.rootp;
    Draws draws{lane, seed};
    Generator generator{lane, draws};
    if (CLOCK_COUNT == 1) draw_inputs(root, generator);
    for (const bool start : {false, true, false}) {
        root.start = start;
        model.eval();
    }
    return run_ticks(model, root, generator, Schedule{draws}, ticks);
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
