// What a core knows about itself. The runtime swaps these as the cores take turns.
#ifndef ASCDSL_CORE_H
#define ASCDSL_CORE_H

#include <cstdint>
#include <memory>

namespace AscendC {
constexpr int32_t AIC = 1;
constexpr int32_t AIV = 2;
}  // namespace AscendC

namespace ascdsl {

// It starts afresh with each block.
struct CoreState {
    int64_t block = 0;
    int64_t subBlock = 0;
    int64_t subBlocks = 1;
    uint32_t mutexesTaken = 0;
    std::shared_ptr<void> registers;  // what its vector functions record
};

// Fails on the host.
CoreState& ThisCore();

}  // namespace ascdsl

extern int64_t block_idx;
extern int64_t block_num;
extern int32_t g_coreType;

#endif
