// Runs cocotb's main program on a model that resolves its inout ports.
// JOIN_PADS calls `join` for each of them, and is true if a level has changed.

#include "Vtop.h"
#include "verilated_syms.h"

class WithPads : public Vtop {
    // A pad has the design's value in the bits that the design drives, and else the offer.
    bool join(void* pad, size_t size, const char* offer, const void* value, const void* enable) {
        const void* offered = contextp()->scopeFind("twoflop_top")->varFind(offer)->datap();
        bool changed = false;
        for (size_t k = 0; k < size; k++) {
            auto byte = [k](const void* bits) { return bits ? ((const uint8_t*)bits)[k] : 0; };
            const uint8_t level = (byte(value) & byte(enable)) | (byte(offered) & ~byte(enable));
            changed |= level != byte(pad);
            ((uint8_t*)pad)[k] = level;
        }
        return changed;
    }

public:
    using Vtop::Vtop;

    void eval_step() {
        JOIN_PADS;
        int rounds = 100;  // a pad that feeds its own driver may never settle
        do Vtop::eval_step();
        while (JOIN_PADS && --rounds);
    }
};

#define Vtop WithPads
#include "cocotb_main.cpp"
