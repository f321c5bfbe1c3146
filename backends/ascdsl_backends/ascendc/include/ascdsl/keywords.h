// The words that the vendor's compiler adds to C++.
#ifndef ASCDSL_KEYWORDS_H
#define ASCDSL_KEYWORDS_H

// The host compiler ignores these attributes. They are read from the preprocessed text.
#define __global__ __attribute__((ascdsl_kernel))
#define __mix__(cubes, vectors) __attribute__((ascdsl_cores(cubes, vectors)))
#define __cube__ __mix__(1, 0)
#define __vector__ __mix__(0, 1)
#define KERNEL_TASK_TYPE_DEFAULT(type) ASCDSL_##type typedef void ascdsl_task_type
#define ASCDSL_KERNEL_TYPE_AIV_ONLY __vector__
#define ASCDSL_KERNEL_TYPE_AIC_ONLY __cube__
#define ASCDSL_KERNEL_TYPE_MIX_AIV_1_0 __vector__
#define ASCDSL_KERNEL_TYPE_MIX_AIC_1_0 __cube__
#define ASCDSL_KERNEL_TYPE_MIX_AIC_1_1 __mix__(1, 1)
#define ASCDSL_KERNEL_TYPE_MIX_AIC_1_2 __mix__(1, 2)

#define __aicore__
#define __host__
#define __host_aicore__
#define __gm__
#define __ubuf__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define GM_ADDR __gm__ uint8_t*

#define ASCEND_IS_AIC (::g_coreType == ::AscendC::AIC)
#define ASCEND_IS_AIV (::g_coreType == ::AscendC::AIV)

// One build serves both kinds of core, so code that tested these would silently be left out.
#pragma GCC poison __DAV_C220_CUBE__ __DAV_C220_VEC__ __DAV_C310_CUBE__ __DAV_C310_VEC__
#pragma GCC poison __DAV_CUBE__ __DAV_VEC__

#endif
