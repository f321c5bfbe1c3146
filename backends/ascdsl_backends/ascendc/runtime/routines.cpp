// Runs a routine: the register code of the simulator's scalar units, with Python's arithmetic.
#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "runtime.h"

namespace ascdsl {
namespace {

struct Step {
    Op op;
    int64_t d, a, b, c;
};

struct IssueSite {
    int64_t action;
    int64_t written;  // which of its words is a GM address that it writes, or -1
};

// What the simulator has put into the shared file.
struct Routine {
    explicit Routine(const int64_t* words)
        : inputCount(words[0]), outputCount(words[1]), registerCount(words[2]), inputs(words + 5),
          outputs(inputs + inputCount), registers(outputs + outputCount),
          steps(reinterpret_cast<const Step*>(registers + registerCount)),
          sites(reinterpret_cast<const IssueSite*>(registers + registerCount + words[3])) {}

    int64_t inputCount, outputCount, registerCount;
    const int64_t *inputs, *outputs, *registers;
    const Step* steps;
    const IssueSite* sites;
};

constexpr Stop kDone{};

double AsDouble(int64_t word) { return __builtin_bit_cast(double, word); }
int64_t AsBits(double value) { return __builtin_bit_cast(int64_t, value); }

template <class Element, class Bits>
int64_t Recoded(Op op, int64_t word)
{
    return op == Op::ENCODE ? __builtin_bit_cast(Bits, Element(AsDouble(word)))
                            : AsBits(__builtin_bit_cast(Element, Bits(word)));
}

// Between a register and an element's bits. An integer's code is its width, negative if signed.
int64_t Recoded(Op op, int64_t word, int64_t code)
{
    switch (code) {
        case kHalfCode: return Recoded<half, uint16_t>(op, word);
        case kBfloat16Code: return Recoded<bfloat16_t, uint16_t>(op, word);
        case kFloat32Code: return Recoded<float, uint32_t>(op, word);
    }
    const int spare = std::max<int>(64 - std::abs(code), 0);
    const uint64_t high = static_cast<uint64_t>(word) << spare;
    return code < 0 && op == Op::DECODE ? static_cast<int64_t>(high) >> spare : high >> spare;
}

Stop Divided(Op op, int64_t a, int64_t b, int64_t& result)
{
    if (!b) {
        return Stop::DIVISION_BY_ZERO;
    }
    const __int128 quotient = __int128{a} / b - (b != -1 && a % b && (a < 0) != (b < 0));
    const __int128 exact = op == Op::MOD ? a - quotient * b : quotient;
    return (result = exact) == exact ? kDone : Stop::OVERFLOW;
}

Stop Raised(Op op, int64_t a, int64_t b, int64_t& result)
{
    if (b < 0) {
        return Stop::DOMAIN;
    }
    result = op == Op::SHR ? a >> std::min<int64_t>(b, 63) : op == Op::SHL ? a : 1;
    // Past 64 factors, only 0, 1 and -1 have not overflowed.
    for (int64_t left = op == Op::SHR ? 0 : std::min(b, 64 + b % 2); left; --left) {
        if (__builtin_mul_overflow(result, op == Op::SHL ? 2 : a, &result)) {
            return Stop::OVERFLOW;
        }
    }
    return kDone;
}

Stop OnIntegers(Op op, int64_t a, int64_t b, int64_t& result)
{
    bool overflows = false;
    switch (op) {
        case Op::MOVE: result = a; break;
        case Op::ADD: overflows = __builtin_add_overflow(a, b, &result); break;
        case Op::SUB: overflows = __builtin_sub_overflow(a, b, &result); break;
        case Op::MUL: overflows = __builtin_mul_overflow(a, b, &result); break;
        case Op::ABS: overflows = __builtin_mul_overflow(a, a < 0 ? -1 : 1, &result); break;
        case Op::FLOOR_DIV: case Op::MOD: return Divided(op, a, b, result);
        case Op::POW: case Op::SHL: case Op::SHR: return Raised(op, a, b, result);
        case Op::AND: result = a & b; break;
        case Op::OR: result = a | b; break;
        case Op::XOR: result = a ^ b; break;
        case Op::MIN: result = std::min(a, b); break;
        case Op::MAX: result = std::max(a, b); break;
        case Op::LT: result = a < b; break;
        case Op::LE: result = a <= b; break;
        case Op::EQ: result = a == b; break;
        case Op::NE: result = a != b; break;
        case Op::TO_FLOAT: result = AsBits(a); break;
        default: result = Recoded(op, a, b);
    }
    return overflows ? Stop::OVERFLOW : kDone;
}

Stop OnFloats(Op op, double a, double b, int64_t& result)
{
    const auto remainder = [&] {
        const double rest = std::fmod(a, b);
        return rest ? rest + ((rest < 0) != (b < 0) ? b : 0) : std::copysign(0.0, b);
    };
    const bool divides = op == Op::FLOAT_DIV || op == Op::FLOAT_FLOOR_DIV || op == Op::FLOAT_MOD;
    switch (op) {
        case Op::FLOAT_ADD: result = AsBits(a + b); break;
        case Op::FLOAT_SUB: result = AsBits(a - b); break;
        case Op::FLOAT_MUL: result = AsBits(a * b); break;
        case Op::FLOAT_DIV: result = AsBits(a / b); break;
        case Op::FLOAT_FLOOR_DIV: result = AsBits(std::round((a - remainder()) / b)); break;
        case Op::FLOAT_MOD: result = AsBits(remainder()); break;
        case Op::FLOAT_POW: result = AsBits(std::pow(a, b)); break;
        case Op::FLOAT_MIN: result = AsBits(std::min(a, b)); break;
        case Op::FLOAT_MAX: result = AsBits(std::max(a, b)); break;
        case Op::FLOAT_SQRT: return result = AsBits(std::sqrt(a)), a < 0 ? Stop::DOMAIN : kDone;
        case Op::FLOAT_LT: result = a < b; break;
        case Op::FLOAT_LE: result = a <= b; break;
        case Op::FLOAT_EQ: result = a == b; break;
        case Op::FLOAT_NE: result = a != b; break;
        default: return result = a, -0x1p63 <= a && a < 0x1p63 ? kDone : Stop::OVERFLOW;
    }
    return divides && !b ? Stop::DIVISION_BY_ZERO : kDone;
}

// One run of a routine.
class Machine {
public:
    Machine(int64_t start, Call::Buffers& call)
        : start_(start), routine_(reinterpret_cast<int64_t*>(Shared() + kRoutinesStart) + start),
          call_(call), forms_(FormsOfThisCall()) {}

    void Run()
    {
        call_.registers.assign(routine_.registers, routine_.registers + routine_.registerCount);
        r_ = call_.registers.data();
        const CoreState& core = running->state;
        const int64_t specials[] = {core.block * core.subBlocks + core.subBlock, block_num,
                                    core.subBlock, core.subBlocks, running->cube, !running->cube};
        std::copy(std::begin(specials), std::end(specials), r_);
        for (int64_t at = 0; at < routine_.inputCount; ++at) {
            r_[routine_.inputs[at]] = call_.values[at];
        }
        for (int64_t at = 0; routine_.steps[at].op != Op::END;) {
            const int64_t now = at++;
            if (const Stop stop = Take(now, at); stop != kDone) {
                const std::string why = ",\"stop\":" + std::to_string(static_cast<int64_t>(stop));
                Publish(FormOf(now, why + ",\"registers\":" + Listed(call_.registers)), nullptr, 0);
                StopCore();
            }
        }
        call_.results.resize(routine_.outputCount);
        for (int64_t at = 0; at < routine_.outputCount; ++at) {
            call_.results[at] = r_[routine_.outputs[at]];
        }
    }

private:
    using Forms = std::unordered_map<int64_t, int32_t>;

    Forms& FormsOfThisCall()
    {
        static auto& known = *new std::unordered_map<Key, Forms, KeyHash>;
        call_.names.push_back(start_);
        Forms& forms = known[call_.names];
        call_.names.pop_back();
        return forms;
    }

    int32_t FormOf(int64_t step, const std::string& more = "") const
    {
        return NewForm("\"routine\":" + std::to_string(start_) + ",\"step\":" + std::to_string(step) +
                       ",\"names\":" + Listed(call_.names) + more);
    }

    // A scalar access also carries the value that it stores.
    void Issue(int64_t at, const int64_t* stored)
    {
        const Step& step = routine_.steps[at];
        const auto [found, isNew] = forms_.try_emplace(at);
        found->second = isNew ? FormOf(at) : found->second;
        if (const int64_t written = routine_.sites[step.c].written; written >= 0) {
            SealAllocation(r_[step.a + written]);
        }
        Publish(found->second, r_ + step.a, step.b, stored);
    }

    Stop Take(int64_t at, int64_t& next)
    {
        const auto [op, d, a, b, c] = routine_.steps[at];
        if (op < Op::JUMP) {
            return op < Op::FLOAT_ADD ? OnIntegers(op, r_[a], r_[b], r_[d])
                                      : OnFloats(op, AsDouble(r_[a]), AsDouble(r_[b]), r_[d]);
        }
        switch (op) {
            case Op::JUMP: next = d; break;
            case Op::JUMP_UNLESS: next = r_[a] ? next : d; break;
            case Op::ENTER_FOR: return r_[a + 2] ? kDone : Stop::ZERO_STEP;
            case Op::NEXT:
                if (r_[a + 2] > 0 ? r_[a] >= r_[a + 1] : r_[a] <= r_[a + 1]) {
                    next = d;
                } else {
                    r_[b] = r_[a], r_[a] += r_[a + 2];
                }
                break;
            case Op::ENTER_WHILE: case Op::TRIP: break;
            case Op::GET: case Op::PUT: {
                if (r_[a] < -c || r_[a] >= c) {
                    return Stop::INDEX;
                }
                int64_t& element = r_[b + r_[a] + (r_[a] < 0 ? c : 0)];
                op == Op::GET ? r_[d] = element : element = r_[d];
                break;
            }
            case Op::ISSUE:
                if (issued_ = at; routine_.sites[c].action == kPlain) {
                    Issue(at, nullptr);
                }
                break;
            case Op::ACCESS:
                Issue(issued_, r_ + a);
                r_[d] = routine_.sites[routine_.steps[issued_].c].action == kReads ? Answer() : 0;
                break;
            case Op::FAIL: return Stop::ASSERTION;
            default: Fail("type", "this library function cannot run in a C++ kernel");
        }
        return kDone;
    }

    const int64_t start_;
    const Routine routine_;
    Call::Buffers& call_;
    Forms& forms_;
    int64_t* r_ = nullptr;  // the registers
    int64_t issued_ = 0;    // the latest step that issues
};

}  // namespace

void RunRoutine(int64_t start, Call::Buffers& call) { Machine(start, call).Run(); }

}  // namespace ascdsl
