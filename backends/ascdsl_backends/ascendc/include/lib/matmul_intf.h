// The high-level Matmul. These templates only pass their arguments on to the DSL's class.
#ifndef ASCDSL_MATMUL_INTF_H
#define ASCDSL_MATMUL_INTF_H

#include "kernel_operator.h"
#include "ascdsl/generated_matmul.h"

using ascdsl::library::BatchMode, ascdsl::library::BatchOutMode, ascdsl::library::CubeFormat;
using ascdsl::library::IterateMode, ascdsl::library::IterateOrder, ascdsl::library::LayoutMode;
using ascdsl::library::MatmulApiStaticTiling, ascdsl::library::MatmulBatchParams;
using ascdsl::library::MatmulBiasParams, ascdsl::library::MatmulConfig;
using ascdsl::library::MatmulFuncParams, ascdsl::library::MatmulQuantParams;
using ascdsl::library::MatmulShapeParams, ascdsl::library::ScheduleType;

enum class MatmulConfigMode { CONFIG_NORM, CONFIG_MDL, CONFIG_SPECIALMDL, CONFIG_IBSHARE };

inline constexpr MatmulConfig CFG_NORM = GetNormalConfig(), CFG_MDL = GetMDLConfig();
inline constexpr MatmulConfig CFG_IBSHARE_NORM = GetIBShareNormConfig();
inline constexpr MatmulConfig MM_CFG_BB = GetBasicConfig(128, 128, 128);

template <MatmulConfigMode mode, class... Params>
constexpr MatmulConfig GetMMConfig(const Params&... params)
{
    constexpr MatmulConfig templates[] = {CFG_NORM, CFG_MDL, GetSpecialMDLConfig(), CFG_IBSHARE_NORM};
    MatmulConfig config = templates[static_cast<int>(mode)];
    ((config = ascdsl::library::WithParams(config, params)), ...);
    return config;
}

namespace AscendC {

template <TPosition position, CubeFormat stored, class Element, bool mayTranspose = false,
          LayoutMode batches = LayoutMode::NONE, bool shared = false, TPosition source = TPosition::GM>
struct MatmulType {
    using T = Element;
    static constexpr TPosition pos = position, srcPos = source;
    static constexpr CubeFormat format = stored;
    static constexpr LayoutMode layout = batches;
    static constexpr bool isTrans = mayTranspose, ibShare = shared;
    static constexpr bool ascdslHasScales = false, ascdslIsSparse = false;
};

template <TPosition position, TPosition scalesAt, CubeFormat stored, class Element, bool mayTranspose = false,
          TPosition source = TPosition::GM, CubeFormat scalesStored = stored, bool scalesMayTranspose = mayTranspose,
          TPosition scalesSource = source>
struct MatmulTypeWithScale : MatmulType<position, stored, Element, mayTranspose, LayoutMode::NONE, false, source> {
    static constexpr TPosition scalePosition = scalesAt, srcScalePos = scalesSource;
    static constexpr CubeFormat scaleFormat = scalesStored;
    static constexpr bool isScaleTrans = scalesMayTranspose, ascdslHasScales = true;
    static_assert(scalesAt == TPosition::GM && scalesStored == CubeFormat::ND,
                  "ascdsl does not model MX scales other than ND in GM");
};

template <TPosition position, TPosition indicesAt, CubeFormat stored, class Element, bool mayTranspose = false,
          LayoutMode batches = LayoutMode::NONE, bool shared = false>
struct SparseMatmulType : MatmulType<position, stored, Element, mayTranspose, batches, shared> {
    static constexpr TPosition indexPosition = indicesAt;
    static constexpr bool ascdslIsSparse = true;
};

constexpr MatmulConfig ToMatmulConfig(const MatmulApiStaticTiling& tiling) { return tiling.cfg; }

constexpr bool PhyPosIsGM(TPosition position) { return position == TPosition::GM; }
constexpr bool PhyPosIsUB(TPosition position) { return ascdsl::SpaceOf(position) == ascdsl::Space::UB; }
constexpr bool PhyPosIsL1(TPosition position) { return ascdsl::SpaceOf(position) == ascdsl::Space::L1; }
constexpr bool PhyPosIsL0C(TPosition position) { return position == TPosition::CO1; }

template <class T>
struct GetMmDstType {
    using Type = std::conditional_t<std::is_integral_v<T> || std::is_same_v<T, int4b_t>, int32_t, float>;
};

template <auto copyOut = nullptr, auto copyA = nullptr, auto copyB = nullptr>
struct MatmulCallBackFunc {
    static constexpr bool any = !std::is_null_pointer_v<decltype(copyOut)> ||
                                !std::is_null_pointer_v<decltype(copyA)> ||
                                !std::is_null_pointer_v<decltype(copyB)>;
};

#define ASCDSL_POLICY(Name)                                                 \
    template <const auto&, class...>                                        \
    struct Name {                                                           \
        using Modelled = Name;                                              \
        static constexpr auto policy = ascdsl::library::MatmulPolicy::Name; \
    }

namespace Impl::Detail {
ASCDSL_POLICY(MatmulPolicy);
ASCDSL_POLICY(TrianUpperMatmulPolicy);
ASCDSL_POLICY(TrianLowerMatmulPolicy);
ASCDSL_POLICY(NBuffer33MatmulPolicy);
ASCDSL_POLICY(SplitMMatmulPolicy);
ASCDSL_POLICY(MatmulWithScalePolicy);
}  // namespace Impl::Detail

namespace Impl {
constexpr int32_t QUEUE_DEPTH = 1;
}

// A vector core's copy to L1 goes through the library, which may have to ask the cube core.
template <class T, template <class> class Source, class Extent>
auto DataCopy(const LocalTensor<T>& dst, const Source<T>& src, const Extent& extent)
    -> std::enable_if_t<std::is_integral_v<Extent> || std::is_same_v<Extent, DataCopyParams> ||
                        std::is_same_v<Extent, Nd2NzParams>>
{
    const ascdsl::Tensor &to = dst, &from = src;
    if (ASCEND_IS_AIC || to.space != ascdsl::Space::L1) {
        DataCopy(to, from, extent);
    } else if constexpr (std::is_integral_v<Extent>) {
        ascdsl::library::CopyCountToL1(to, from, extent);
    } else if constexpr (std::is_same_v<Extent, DataCopyParams>) {
        const uint32_t fields[] = {extent.blockCount, extent.blockLen, extent.srcStride, extent.dstStride};
        ascdsl::library::CopyBurstsToL1(to, from, fields);
    } else {
        const uint32_t fields[] = {extent.ndNum,        extent.nValue,           extent.dValue,
                                   extent.srcNdMatrixStride, extent.srcDValue,   extent.dstNzC0Stride,
                                   extent.dstNzNStride, extent.dstNzMatrixStride};
        ascdsl::library::CopyAsNzToL1(to, from, fields);
    }
}

// The fields that stay -1 are chosen when the Matmul is constructed, or come from its TCubeTiling.
template <class A, class B, class C, class Bias>
constexpr MatmulApiStaticTiling GetMatmulApiTiling(const MatmulConfig& config, int32_t l1Size = -1)
{
    MatmulApiStaticTiling tiling{config};
    if (config.basicM && config.basicN && config.basicK) {
        tiling.baseM = config.basicM, tiling.baseN = config.basicN, tiling.baseK = config.basicK;
        tiling.isBias = config.enableSetBias;
    }
    if (config.singleCoreM && config.singleCoreN && config.singleCoreK) {
        tiling.M = tiling.singleCoreM = config.singleCoreM;
        tiling.N = tiling.singleCoreN = config.singleCoreN;
        tiling.Ka = tiling.Kb = tiling.singleCoreK = config.singleCoreK;
        tiling.iterateOrder = config.iterateOrder == IterateOrder::ORDER_N;
        tiling.shareL1Size = l1Size;
    }
    return tiling;
}

}  // namespace AscendC

namespace ascdsl {

template <class Operand>
constexpr library::MatmulType kOperand{
    Operand::pos, Operand::format, Element<typename Operand::T>::name, Operand::isTrans, Operand::layout,
    Operand::ibShare, Operand::srcPos, Operand::ascdslHasScales, Operand::ascdslIsSparse};

template <class Base, class A, class B, class C, class Bias, const auto& config, class Callbacks, class Policy>
class MatmulOf : public Base {
    static_assert(!Callbacks::any, "ascdsl does not model a Matmul's callbacks");
    static_assert(std::is_same_v<Policy, typename Policy::Modelled>,
                  "ascdsl does not model a Matmul policy of the kernel's own");

public:
    using AType = A;
    using BType = B;
    using CType = C;
    using BiasType = Bias;
    using Base::GetTensorC;

    MatmulOf()
        : Base(kOperand<A>, kOperand<B>, kOperand<C>, kOperand<Bias>, MatmulApiStaticTiling{config},
               Policy::policy) {}

    void Init(const TCubeTiling* tiling, AscendC::TPipe* = nullptr)
    {
        tiling ? Base::Init(*tiling) : Base::Init();
    }

    template <class T>
    void SetWorkspace(const T* address, int64_t = 0)
    {
        workspace_ = reinterpret_cast<const uint8_t*>(address);
        Base::SetWorkspace(address);
    }

    template <class T>
    void SetWorkspace(const AscendC::GlobalTensor<T>& tensor) { SetWorkspace(tensor.GetPhyAddr()); }

    template <bool sync = true>
    AscendC::GlobalTensor<typename C::T> GetTensorC(uint8_t atomic = 0, bool = false)
    {
        AscendC::GlobalTensor<typename C::T> tile;
        tile.SetGlobalBuffer((typename C::T*)(workspace_ + Base::template TakeTile<sync>(atomic)));
        return tile;
    }

    // Only callbacks read these.
    template <class T>
    void SetSelfDefineData(T) {}
    void SetUserDefInfo(uint64_t) {}

private:
    const uint8_t* workspace_ = nullptr;
};

// The arguments of REGIST_MATMUL_OBJ: each Matmul, which its tiling may follow.
struct Registration {
    template <class... Given>
    explicit Registration(Given&&... given) { (Add(given), ...); }

    void Add(library::Matmul& matmul) { matmuls.push_back(&matmul), tilings.push_back(nullptr); }
    void Add(const TCubeTiling* tiling) { tilings.back() = tiling; }

    void Init() const
    {
        for (size_t at = 0; at < matmuls.size(); ++at) {
            const auto& matmul = *static_cast<const library::Matmul*>(matmuls[at]);
            tilings[at] ? matmul.Init(*tilings[at]) : matmul.InitIfStatic();
        }
    }

    std::vector<const Object*> matmuls;
    std::vector<const TCubeTiling*> tilings;
};

// False on a cube core, once it has served its vector cores.
inline bool RegisterMatmuls(const Registration& all, const void* workspace)
{
    return library::Connect(workspace, all.matmuls.data(), all.matmuls.size());
}

}  // namespace ascdsl

#define ASCDSL_MATMUL(Name, Base)                                                                  \
    template <class A, class B, class C, class Bias = C, const auto& config = CFG_NORM,            \
              class Callbacks = MatmulCallBackFunc<>,                                              \
              template <const auto&, class...> class Policy = Impl::Detail::MatmulPolicy>          \
    using Name = ascdsl::MatmulOf<ascdsl::library::Base, A, B, C, Bias, config, Callbacks,         \
                                  Policy<config, void, A, B, C, Bias>>

namespace AscendC {

ASCDSL_MATMUL(MatmulImpl, CubeMatmul);

#ifdef ASCENDC_CUBE_ONLY
ASCDSL_MATMUL(Matmul, CubeMatmul);
#define ASCDSL_GOES_ON(registration, workspace) ASCEND_IS_AIC
#else
ASCDSL_MATMUL(Matmul, Matmul);
#define ASCDSL_GOES_ON(registration, workspace) ::ascdsl::RegisterMatmuls(registration, workspace)
#endif

}  // namespace AscendC

namespace matmul = AscendC;

#define REGIST_MATMUL_OBJ(pipe, workspace, ...)                                                       \
    if (const ::ascdsl::Registration ascdslMatmuls(__VA_ARGS__); ASCDSL_GOES_ON(ascdslMatmuls, workspace)) \
        ascdslMatmuls.Init();                                                                         \
    else                                                                                              \
        return
#define REGIST_MATMUL_OBJ_STATIC REGIST_MATMUL_OBJ
#define REGIST_CUBE_OBJ REGIST_MATMUL_OBJ

#endif
