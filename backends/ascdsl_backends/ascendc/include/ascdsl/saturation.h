// The other ways to reach the register CTRL. SetCtrlSpr itself is generated.
#ifndef ASCDSL_SATURATION_H
#define ASCDSL_SATURATION_H

#include "ascdsl/generated_calls.h"

namespace ascdsl {
// Waits until the simulator has issued this core's earlier calls.
int64_t ReadCtrl();
}

namespace AscendC {

enum class SaturationMode : uint8_t { FLOAT, FLOAT8, INT, CAST };
enum class OverrideStrategy : uint8_t { USE_API, USE_GLOBAL };

template <int8_t startBit, int8_t endBit>
int64_t GetCtrlSpr()
{
    return uint64_t(ascdsl::ReadCtrl()) << (63 - endBit) >> (63 - endBit + startBit);
}

template <int8_t startBit, int8_t endBit>
void ResetCtrlSpr() { SetCtrlSpr<startBit, endBit>(int64_t{startBit == 60}); }

template <SaturationMode mode>
constexpr int8_t kSaturationBit = mode == SaturationMode::FLOAT ? 48 : mode == SaturationMode::FLOAT8 ? 50
                                : mode == SaturationMode::INT ? 53 : 59;

// Only the bit for integers is 1 when it saturates.
template <SaturationMode mode>
void SetSaturationFlag(bool saturates)
{
    SetCtrlSpr<kSaturationBit<mode>, kSaturationBit<mode>>(saturates == (mode == SaturationMode::INT));
}

template <SaturationMode mode>
bool GetSaturationFlag()
{
    return GetCtrlSpr<kSaturationBit<mode>, kSaturationBit<mode>>() == (mode == SaturationMode::INT);
}

template <OverrideStrategy strategy>
void SetSaturationStrategy() { SetCtrlSpr<60, 60>(strategy == OverrideStrategy::USE_GLOBAL); }

inline OverrideStrategy GetSaturationStrategy() { return OverrideStrategy(GetCtrlSpr<60, 60>()); }

}  // namespace AscendC

#endif
