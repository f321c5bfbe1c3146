// The words that the vendor's compiler adds to C++.
#ifndef ASCDSL_KEYWORDS_H
#define ASCDSL_KEYWORDS_H

// The host compiler ignores these attributes. They are read from the preprocessed text.
#define __global__ __attribute__((ascdsl_kernel))
#define __mix__(cubes, vectors) __attribute__((ascdsl_cores(cubes, vectors)))
#define __cube__ __mix__(1, 0)
#define __vector__ __mix__(0, 1)
#define KERNEL_TASK_TYPE_DEFAULT(type) ASCDSL_##type typedef void ascdsl_task_type
// The vendor's compiler ignores these two types of older chips.
#define ASCDSL_KERNEL_TYPE_AICORE
#define ASCDSL_KERNEL_TYPE_MIX_VECTOR_CORE
#define KERNEL_TASK_TYPE(key, type) ASCDSL_NOTE(task_type, key, type)

// A declaration that does nothing, and leaves its expanded arguments in that text.
#define ASCDSL_NOTE(subject, ...) static_assert(true, ASCDSL_QUOTED(ascdsl_note subject __VA_ARGS__))
#define ASCDSL_QUOTED(...) #__VA_ARGS__

#define __aicore__
#define __host__
#define __host_aicore__
#define __forceinline__ inline
#define __no_inline__
#define __BLOCK_LOCAL__
#define __kfc_workspace__
#define __schedmode__(mode)
#define __gm__
#define __fbuf__
#define __ubuf__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define GM_ADDR __gm__ uint8_t*

#define ASCEND_IS_AIC (::g_coreType == ::AscendC::AIC)
#define ASCEND_IS_AIV (::g_coreType == ::AscendC::AIV)

#endif
