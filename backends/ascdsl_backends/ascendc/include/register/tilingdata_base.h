// Tiling definitions. One struct serves the host, which calls its setters, and the kernel, which
// reads its fields. As in the vendor's layout, each struct starts and ends on 8 bytes.
#ifndef ASCDSL_TILINGDATA_BASE_H
#define ASCDSL_TILINGDATA_BASE_H

#include <cstring>

#include "kernel_operator.h"

#define BEGIN_TILING_DATA_DEF(Name)                                                          \
    struct alignas(8) Name {                                                                 \
        size_t GetDataSize() const { return sizeof(Name); }                                  \
        void SaveToBuffer(void* buffer, size_t room) const                                   \
        {                                                                                    \
            if (room < sizeof(Name)) {                                                       \
                ::ascdsl::Fail("bounds", "SaveToBuffer is given %zu bytes, but " #Name       \
                               " has %zu; give it GetDataSize() bytes", room, sizeof(Name)); \
            }                                                                                \
            memcpy(buffer, this, sizeof(Name));                                              \
        }

#define TILING_DATA_FIELD_DEF(Type, name)            \
    Type name{};                                     \
    void set_##name(Type given) { name = given; }    \
    Type get_##name() const { return name; }

#define TILING_DATA_FIELD_DEF_ARR(Type, count, name)                          \
    Type name[count]{};                                                       \
    void set_##name(const Type* given) { memmove(name, given, sizeof name); } \
    Type* get_##name() { return name; }

#define TILING_DATA_FIELD_DEF_STRUCT(Type, name) alignas(8) Type name{};

#define END_TILING_DATA_DEF };

#define REGISTER_TILING_DATA_CLASS(Operator, Name) ASCDSL_NOTE(tiling_class, Operator, Name);

#endif
