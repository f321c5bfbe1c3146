// Records the calls in a vector function as a trace, which the simulator's register machine runs.
// A *statement* is one call with its chain of callers and its registers. Each distinct trace is
// described to the simulator once, as a form.
#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <unordered_map>

#include "ascdsl/registers.h"
#include "runtime.h"

namespace ascdsl::reg {
namespace {

constexpr int64_t kBlockBytes = 32;
constexpr int64_t kFarFromUb = int64_t{1} << 32;

struct Statement {
    Key key;
    std::string described;
    int64_t number;
    bool hasValue, floating;
    Statement* next = nullptr;  // what followed it last time, and so probably follows it again

    int64_t call = 0;    // the latest trace that it is in
    int64_t tensor = 0;  // there, the latest that it pointed into
    int64_t value = 0;   // there, its first scalar
    bool varies = false;
};

struct Entry {
    int64_t statement, number, which, offset;
};

// What one core records. It starts afresh with each block.
struct Recorder {
    int depth = 0;
    const void* scope = nullptr;
    int32_t place = 0;
    int64_t call = 0;
    int unwrittenStreams = 0;
    const char* rate = nullptr;
    Statement* latest = nullptr;
    std::vector<Entry> trace;
    std::vector<Statement*> statements;
    std::vector<Tensor> tensors;
    Squeezed ar;
    // By start, the tensors whose addresses the kernel has taken. None lies inside another.
    std::map<int64_t, Tensor> addressed;
};

std::deque<Statement>& Statements()
{
    static auto& all = *new std::deque<Statement>;
    return all;
}

inline Recorder& ThisRecorder()
{
    if (!running || !running->state.registers) {
        ThisCore().registers = std::make_shared<Recorder>();
    }
    return *static_cast<Recorder*>(running->state.registers.get());
}

Recorder& Recording()
{
    Recorder& recorder = ThisRecorder();
    if (!recorder.depth) {
        Fail("type", "a call on registers works only inside a vector function; put it in a "
             "__simd_vf__ function, or in a __VEC_SCOPE__");
    }
    return recorder;
}

// A variable is known by its address and its first use, so each trip of a loop finds the same one.
int32_t NewNumber(const Register& held, const int64_t* callers, const int64_t* end)
{
    static auto& numbers = *new std::unordered_map<Key, int32_t, KeyHash>;
    static auto& key = *new Key;
    const char* at = reinterpret_cast<const char*>(&held);
    const char* ar = reinterpret_cast<const char*>(&ThisRecorder().ar);
    key.assign(callers, end);
    key.push_back(at >= ar && at < ar + sizeof(Squeezed) ? ar - at : at - running->stack);
    return held.number = numbers.try_emplace(key, numbers.size() + 1).first->second;
}

std::string Describe(const Form& form, const Register* const* registers, size_t count,
                     const Number& number, const char* rate)
{
    std::string listed;
    for (size_t at = 0; at < count; ++at) {
        listed += (at ? ",[" : "[") + Quoted(form.registers[at].dtype);
        for (int part = 0; part < form.registers[at].count; ++part) {
            listed += "," + std::to_string(registers[at][part].number);
        }
        listed += "]";
    }
    return "{\"number\":" + std::to_string(Statements().size()) + ",\"place\":" + std::to_string(Here()) +
           ",\"mnemonic\":" + Quoted(form.mnemonic) + ",\"dtype\":" + Quoted(form.dtype) +
           ",\"registers\":[" + listed + "],\"rate\":" + Quoted(rate) +
           ",\"constants\":" + Listed(Key(std::begin(form.constants), std::end(form.constants))) +
           ",\"has_value\":" + std::to_string(form.hasValue) +
           ",\"floating\":" + std::to_string(number.floating) + "}";
}

Statement& StatementFor(const Key& key, const Form& form, std::initializer_list<const Register*> registers,
                        const Number& number, const char* rate)
{
    static auto& known = *new std::unordered_map<Key, Statement*, KeyHash>;
    Statement*& found = known[key];
    if (!found) {
        const std::string text = Describe(form, registers.begin(), registers.size(), number, rate);
        Statements().push_back({key, text, int64_t(Statements().size()), form.hasValue, number.floating});
        found = &Statements().back();
        found->value = number.word;
    }
    return *found;
}

const Tensor* AddressedAt(const Recorder& recorder, int64_t address)
{
    auto after = recorder.addressed.upper_bound(address);
    const Tensor* found = after == recorder.addressed.begin() ? nullptr : &(--after)->second;
    return found && address < found->base + found->size ? found : nullptr;
}

// The place in `tensors` of the one that holds this address. A pointer that runs out of its
// tensor into no other one still belongs to it.
int64_t TensorAt(Recorder& recorder, int64_t address, int64_t previous)
{
    if (address <= -kFarFromUb || address >= kFarFromUb) {
        Fail("type", "a register call is given a pointer that is not in UB; take it from a "
             "LocalTensor's GetPhyAddr, since ascdsl does not model arrays declared __ubuf__");
    }
    static constexpr Tensor wholeBuffer{};
    const Tensor* found = AddressedAt(recorder, address);
    if (!found) {
        if (previous >= 0) {
            return previous;
        }
        found = &wholeBuffer;
    }
    std::vector<Tensor>& listed = recorder.tensors;
    size_t which = 0;
    while (which < listed.size() && (listed[which].base != found->base || listed[which].size != found->size)) {
        ++which;
    }
    if (which == listed.size()) {
        listed.push_back(*found);
    }
    return which;
}

// A few scalars that change from call to call go with each record, and not in the trace.
void TakeValues(Recorder& recorder, Key& values, Key& floating)
{
    for (const Statement* each : recorder.statements) {
        if (each->varies && values.size() < kMostValues) {
            values.push_back(each->value), floating.push_back(each->floating);
            for (Entry& entry : recorder.trace) {
                if (entry.statement == each->number && entry.number == each->value) {
                    entry.number = 0, entry.which = values.size();
                }
            }
        }
    }
}

void IssueTrace(Recorder& recorder)
{
    static auto& forms = *new std::unordered_map<Key, int32_t, KeyHash>;
    static auto& key = *new Key;
    Key values, floating, tensors;
    TakeValues(recorder, values, floating);
    for (const Tensor& each : recorder.tensors) {
        tensors.insert(tensors.end(), {each.origin, each.base, each.size});
    }
    const auto* words = reinterpret_cast<const int64_t*>(recorder.trace.data());
    const auto* end = words + recorder.trace.size() * sizeof(Entry) / sizeof(int64_t);
    key.assign(words, end);
    key.insert(key.end(), tensors.begin(), tensors.end());
    key.insert(key.end(), {int64_t(tensors.size()), recorder.place});
    const auto [found, isNew] = forms.try_emplace(key);
    if (isNew) {
        std::string statements;
        for (const Statement* each : recorder.statements) {
            statements += (statements.empty() ? "" : ",") + each->described;
        }
        found->second = NewForm("\"entered\":" + std::to_string(recorder.place) + ",\"statements\":[" +
                                statements + "],\"tensors\":" + Listed(tensors) + ",\"floating\":" +
                                Listed(floating) + ",\"trace\":" + Listed(Key(words, end)));
    }
    Publish(found->second, values.data(), values.size());
}

bool InOneBlock(intptr_t one, intptr_t other) { return one / kBlockBytes == other / kBlockBytes; }

}  // namespace

Scope::Scope()
{
    static int64_t calls = 0;
    Recorder& recorder = ThisRecorder();
    if (!recorder.depth++) {
        recorder.scope = this, recorder.place = Here(), recorder.call = ++calls;
        recorder.trace.clear(), recorder.statements.clear(), recorder.tensors.clear();
    }
}

Scope::~Scope()
{
    Recorder& recorder = ThisRecorder();
    if (--recorder.depth || recorder.trace.empty()) {
        return;
    }
    if (recorder.unwrittenStreams) {
        Fail("uninitialized", "the vector function ends while an UnalignRegForStore still holds the "
             "last bytes of a StoreUnAlign, which never reach UB; call StoreUnAlignPost");
    }
    IssueTrace(recorder);
}

void Record(const Form& form, std::initializer_list<const Register*> registers, const Number& number,
            const void* pointer)
{
    Recorder& recorder = Recording();
    // The place of the scope stands for the callers outside it.
    int64_t key[kMostFrames + 2 + 2 * std::size(Form{}.registers)];
    int64_t* end = key;
    *end++ = recorder.place;
    auto* frame = static_cast<const int64_t*>(__builtin_frame_address(0));
    while (frame && frame < recorder.scope && end <= key + kMostFrames) {
        *end++ = frame[1];
        frame = reinterpret_cast<const int64_t*>(frame[0]);
    }
    const int64_t* const afterCallers = end;
    for (size_t at = 0; at < registers.size(); ++at) {
        for (int part = 0; part < form.registers[at].count; ++part) {
            const Register& held = registers.begin()[at][part];
            *end++ = held.number ? held.number : NewNumber(held, key, afterCallers);
        }
    }
    *end++ = reinterpret_cast<int64_t>(recorder.rate);
    Statement* statement = recorder.latest ? recorder.latest->next : nullptr;
    if (!statement || !std::equal(key, end, statement->key.begin(), statement->key.end())) {
        statement = &StatementFor(Key(key, end), form, registers, number, recorder.rate);
    }
    if (recorder.latest) {
        recorder.latest->next = statement;
    }
    recorder.latest = statement;
    if (statement->call != recorder.call) {
        recorder.statements.push_back(statement);
        statement->varies |= statement->hasValue && statement->value != number.word;
        statement->call = recorder.call, statement->value = number.word, statement->tensor = -1;
    }
    Entry entry{statement->number, number.word, 0, reinterpret_cast<int64_t>(pointer)};
    if (form.hasPointer) {
        const Tensor* before = statement->tensor < 0 ? nullptr : &recorder.tensors[statement->tensor];
        if (!before || entry.offset < before->base || entry.offset >= before->base + before->size) {
            statement->tensor = TensorAt(recorder, entry.offset, statement->tensor);
        }
        entry.which = statement->tensor;
        entry.offset -= recorder.tensors[entry.which].base;
    }
    if (recorder.trace.size() == kMostStatements) {
        Fail("limit", "one call of a vector function runs more than %d statements; check its loop "
             "bounds, or split the work over several calls", int(kMostStatements));
    }
    recorder.trace.push_back(entry);
}

void RecordCopy(const Register& to, const Register& from, bool ofMask)
{
    static constexpr Form ofRegister{"reg.move.all", nullptr, false, false, {{"uint8", 1}, {"uint8", 1}}};
    static constexpr Form ofMaskRegister{"reg.move.mask.all", nullptr, false, false, {{nullptr, 1}, {nullptr, 1}}};
    if (running && ThisRecorder().depth) {
        const PricedAs nothing("");
        Record(ofMask ? ofMaskRegister : ofRegister, {&to, &from});
    }
}

PricedAs::PricedAs(const char* rate) : outer_(Recording().rate) { ThisRecorder().rate = rate; }
PricedAs::~PricedAs() { ThisRecorder().rate = outer_; }

bool IsInAddressedTensor(const void* pointer)
{
    const auto* recorder = static_cast<const Recorder*>(running->state.registers.get());
    return recorder && AddressedAt(*recorder, reinterpret_cast<int64_t>(pointer));
}

int64_t CallNumber() { return Recording().call; }
Squeezed& RegisterAR() { return Recording().ar; }

void StartLoading(Stream& stream, const void* at)
{
    stream = {CallNumber(), reinterpret_cast<intptr_t>(at), true};
}

const char* GoOnLoading(Stream& stream, const void* at, int64_t bytes)
{
    const auto address = reinterpret_cast<intptr_t>(at);
    const bool holdsStart = stream.call == CallNumber() && (stream.next < 0 || InOneBlock(stream.next, address));
    if (!holdsStart && address % kBlockBytes) {
        Fail("uninitialized", "LoadUnAlign takes its first bytes from an UnalignRegForLoad that does "
             "not hold them; call LoadUnAlignPre with this address first");
    }
    const bool fresh = stream.fresh;
    stream = {CallNumber(), address + bytes};
    return fresh ? nullptr : "load";
}

// A negative size is one that depends on the data.
const char* GoOnStoring(Stream& stream, const void* at, int64_t bytes)
{
    const auto address = reinterpret_cast<intptr_t>(at);
    const bool goesOn = stream.call == CallNumber() && stream.unwritten;
    if (goesOn && bytes >= 0 && stream.next != address) {
        Fail("uninitialized", "this StoreUnAlign does not start where the previous one ended, so the "
             "last bytes of that one never reach their place; call StoreUnAlignPost in between");
    }
    const bool fresh = stream.call != CallNumber() || stream.fresh;
    const bool unwritten = bytes < 0 || ((address + bytes) % kBlockBytes && (bytes || goesOn));
    stream = {CallNumber(), address + bytes, false, unwritten};
    ThisRecorder().unwrittenStreams += unwritten - goesOn;
    return fresh ? nullptr : "store";
}

void FinishStoring(Stream& stream)
{
    ThisRecorder().unwrittenStreams -= stream.call == CallNumber() && stream.unwritten;
    stream = {};
}

}  // namespace ascdsl::reg

namespace ascdsl {

void NoteAddressOf(const Tensor& tensor)
{
    if (!running || tensor.space != Space::UB || tensor.size <= 0) {
        return;
    }
    std::map<int64_t, Tensor>& known = reg::ThisRecorder().addressed;
    const auto endOf = [](const Tensor& each) { return each.base + each.size; };
    auto at = known.upper_bound(tensor.base);
    if (at != known.begin() && endOf(std::prev(at)->second) >= endOf(tensor) &&
        std::prev(at)->second.size > tensor.size) {
        return;
    }
    while (at != known.end() && endOf(at->second) <= endOf(tensor)) {
        at = known.erase(at);
    }
    known[tensor.base] = tensor;
}

int64_t ReadCtrl()
{
    ThisCore();
    static const int32_t form = NewForm("\"reads_ctrl\":true");
    Publish(form, nullptr, 0);
    return Answer();
}

}  // namespace ascdsl
