// What the vendor's framework gives an operator's kernel: its tiling data, its key and a workspace.
#ifndef ASCDSL_OPERATORS_H
#define ASCDSL_OPERATORS_H

#include "ascdsl/calls.h"
#include "ascdsl/generated_operators.h"
#include "ascdsl/keywords.h"
#include "ascdsl/launch.h"

extern uint64_t g_tilingKey;
extern const uint64_t& TILING_KEY_VAR;

namespace ascdsl {

template <class... Keys>
constexpr bool IsAmong(uint64_t key, Keys... keys) { return ((key == static_cast<uint64_t>(keys)) || ...); }

// Fails if the pointer is null, or if its allocation ends before that many bytes.
void CheckTiling(const void* pointer, size_t bytes);

template <class Struct>
Struct* TilingAt(const void* pointer)
{
    CheckTiling(pointer, sizeof(Struct));
    return static_cast<Struct*>(const_cast<void*>(pointer));
}

template <class>
inline const bool announcesSystemWorkspace = (usesSystemWorkspace = true);

// The start of the 16 MiB that the vendor's libraries keep for themselves.
uint8_t* SystemWorkspace();
void SetSystemWorkspace(uint8_t* workspace, bool force);
uint8_t* UserWorkspace(uint8_t* workspace);

}  // namespace ascdsl

// The vendor's compiler builds these in. A function of the user's, or std's, is preferred.
namespace ascdsl::built_in {
template <class A, class B, class... None>
constexpr auto min(A a, B b, None...) -> std::enable_if_t<!sizeof...(None), std::common_type_t<A, B>>
{
    return b < a ? b : a;
}
template <class A, class B, class... None>
constexpr auto max(A a, B b, None...) -> std::enable_if_t<!sizeof...(None), std::common_type_t<A, B>>
{
    return a < b ? b : a;
}

// Makes a constant tiling from its bytes.
template <class Struct>
constexpr Struct convert_from_bytes(const uint8_t* given)
{
    struct { uint8_t bytes[sizeof(Struct)]; } copy{};
    for (size_t at = 0; at < sizeof(Struct); ++at) {
        copy.bytes[at] = given[at];
    }
    return __builtin_bit_cast(Struct, copy);
}
}  // namespace ascdsl::built_in

using namespace ascdsl::built_in;

#define ASCDSL_READ_TILING(Struct, name, pointer) \
    Struct name;                                  \
    __builtin_memcpy((void*)&name, ::ascdsl::TilingAt<Struct>(pointer), sizeof name);

// A template, so that only a program that calls it pays for the allocation.
template <class Unused = void>
uint8_t* GetSysWorkSpacePtr()
{
    static_cast<void>(ascdsl::announcesSystemWorkspace<Unused>);
    return ascdsl::SystemWorkspace();
}

inline void SetSysWorkSpacePtr(uint8_t* workspace) { ascdsl::SetSystemWorkspace(workspace, true); }

namespace AscendC {

using namespace ascdsl::numbered;
using ::GetSysWorkSpacePtr, ::SetSysWorkSpacePtr;

constexpr size_t RESERVED_WORKSPACE = 16 << 20;

inline void SetSysWorkspace(uint8_t* workspace) { ascdsl::SetSystemWorkspace(workspace, false); }
inline void SetSysWorkspaceForce(uint8_t* workspace) { ascdsl::SetSystemWorkspace(workspace, true); }
inline uint8_t* GetUserWorkspace(uint8_t* workspace) { return ascdsl::UserWorkspace(workspace); }

// The framework has done this already, and the model's cross-core flags need no address.
inline void SetSyncBaseAddr(uint64_t) {}

}  // namespace AscendC

#endif
