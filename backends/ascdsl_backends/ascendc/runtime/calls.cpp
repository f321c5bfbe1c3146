// Turns calls into records. A call's *form* is its chain of callers and all its terms but those
// that vary. Each form is described to the simulator once, and records then refer to it by number.
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <set>
#include <unordered_map>

#include "ascdsl/generated_calls.h"
#include "runtime.h"

namespace ascdsl {
namespace {

// The words of a call: the base, size and offset of its dynamic tensor, and then its values.
struct Record {
    int64_t words[3 + kMostValues];
    int count = 3;
};

using Numbering = std::unordered_map<Key, int32_t, KeyHash>;

int64_t AsWord(const void* pointer) { return reinterpret_cast<int64_t>(pointer); }
const Tensor& TensorOf(const Term& term) { return *static_cast<const Tensor*>(term.pointer); }
const List& ListOf(const Term& term) { return *static_cast<const List*>(term.pointer); }
bool Roams(const Term& term) { return term.varies || TensorOf(term).space == Space::GM; }

void Roam(const Term& term, Record& record)
{
    const Tensor& tensor = TensorOf(term);
    record.words[0] = BaseOf(tensor), record.words[1] = tensor.size, record.words[2] = tensor.offset;
    if (tensor.space == Space::GM && term.written) {
        SealAllocation(record.words[0]);
    }
}

// Each part of a term goes to the key or to the record.
void Split(const Term& term, Key& key, Record& record)
{
    if (term.kind == Term::kNumber) {
        key.insert(key.end(), {AsWord(term.number.dtype), term.varies ? 0 : term.number.word});
        if (term.varies) {
            record.words[record.count++] = term.number.word;
        }
    } else if (term.kind == Term::kTensor) {
        const Tensor& tensor = TensorOf(term);
        const int64_t space = static_cast<int64_t>(tensor.space);
        const int64_t traits = int64_t{tensor.origin} << 16 | space << 1 | tensor.bypassL2;
        key.insert(key.end(), {AsWord(tensor.dtype), traits});
        if (Roams(term)) {
            Roam(term, record);
        } else {
            key.insert(key.end(), {tensor.base, tensor.size, tensor.offset});
        }
    } else if (term.kind == Term::kList) {
        key.push_back(ListOf(term).end() - ListOf(term).begin());
        for (const Term& item : ListOf(term)) {
            Split(item, key, record);
        }
    } else {
        key.push_back(AsWord(term.pointer));
    }
}

template <class Terms>
std::string DescribeAll(const Terms& terms);

std::string Describe(const Term& term)
{
    if (term.kind == Term::kNumber) {
        const Number& number = term.number;
        return "{\"dtype\":" + Quoted(number.dtype) + ",\"floating\":" + std::to_string(number.floating) +
               ",\"word\":" + (term.varies ? "null" : std::to_string(number.word)) + "}";
    }
    if (term.kind == Term::kTensor) {
        const Tensor& tensor = TensorOf(term);
        const Key extent = Roams(term) ? Key{0, kUnsized, 0} : Key{tensor.base, tensor.size, tensor.offset};
        return "{\"dtype\":" + Quoted(tensor.dtype) + ",\"extent\":" + Listed(extent) +
               ",\"space\":" + std::to_string(static_cast<int>(tensor.space)) +
               ",\"bypass_l2\":" + std::to_string(tensor.bypassL2) +
               ",\"origin\":" + std::to_string(tensor.origin) + "}";
    }
    if (term.kind == Term::kList) {
        return DescribeAll(ListOf(term));
    }
    return Quoted(static_cast<const char*>(term.pointer));
}

template <class Terms>
std::string DescribeAll(const Terms& terms)
{
    std::string list;
    for (const Term& term : terms) {
        list += (list.empty() ? "" : ",") + Describe(term);
    }
    return "[" + list + "]";
}

// Text as the printf instruction takes it, with braces doubled. Equal texts get equal pointers.
const char* AsFormat(const char* text)
{
    static auto& formats = *new std::set<std::string>;
    std::string format;
    for (; *text; ++text) {
        format.append(*text == '{' || *text == '}' ? 2 : 1, *text);
    }
    return formats.insert(format).first->c_str();
}

std::set<int32_t> notedPlaces;

}  // namespace

int32_t NewForm(const std::string& members)
{
    static int32_t count = 0;
    Send("{\"form\":" + std::to_string(count) + ",\"place\":" + std::to_string(Here()) + "," + members + "}");
    return count++;
}

int64_t BaseOf(const Tensor& tensor)
{
    const int64_t base = tensor.space == Space::GM ? ModelledAddress(tensor.base) : tensor.base;
    if (tensor.space == Space::GM && !base) {
        Fail("bounds", "a GlobalTensor points at %s, which is not in device memory; pass the kernel "
             "a pointer from aclrtMalloc", tensor.base ? "host or freed memory" : "null");
    }
    return base;
}

Term Varying(Term term) { return term.varies = true, term; }
Term Written(Term term) { return term.written = true, term; }

int32_t Here()
{
    static auto& places = *new Numbering;
    static auto& key = *new Key;
    key.clear();
    AppendCallers(key, __builtin_frame_address(0));
    const auto [found, isNew] = places.try_emplace(key, places.size() + 1);
    if (isNew) {
        Send("{\"chain\":" + std::to_string(found->second) + ",\"frames\":" + Listed(key) + "}");
    }
    return found->second;
}

void Issue(int32_t overload, std::initializer_list<Term> terms)
{
    static auto& forms = *new Numbering;
    static auto& key = *new Key;
    ThisCore();
    Record record{};
    key.assign(1, overload);
    for (const Term& term : terms) {
        Split(term, key, record);
    }
    AppendCallers(key, __builtin_frame_address(0));
    const auto [found, isNew] = forms.try_emplace(key);
    if (isNew) {
        const std::string described = DescribeAll(terms);
        found->second = NewForm("\"overload\":" + std::to_string(overload) + ",\"terms\":" + described);
    }
    Publish(found->second, record.words, record.count);
    if (kEffectOnPages[overload] != 'a') {
        KeepPages();
    }
    for (const Term& term : terms) {
        if (kEffectOnPages[overload] == 'w' && term.written && term.kind == Term::kTensor) {
            ForgetPages(TensorOf(term));
        }
    }
}

void FailWith(const char* kind, const std::string& message)
{
    const int32_t form = NewForm("\"fault\":" + Quoted(kind) + ",\"message\":" + Quoted(message.c_str()));
    if (!running) {
        fflush(nullptr);
        Send("{\"host_fault\":" + std::to_string(form) + "}");
        _exit(EXIT_FAILURE);
    }
    Publish(form, nullptr, 0);
    StopCore();
}

void Fail(const char* kind, const char* format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    FailWith(kind, message);
}

void Note(const char* kind, const char* format, ...)
{
    if (running && notedPlaces.insert(Here()).second) {
        char message[1024];
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(message, sizeof message, format, arguments);
        va_end(arguments);
        Publish(NewForm("\"note\":" + Quoted(kind) + ",\"message\":" + Quoted(message)), nullptr, 0);
    }
}

void ForgetNotes() { notedPlaces.clear(); }

}  // namespace ascdsl

extern "C" int printf(const char* format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char* text = nullptr;
    const int count = ascdsl::running ? vasprintf(&text, format, arguments) : vprintf(format, arguments);
    va_end(arguments);
    if (ascdsl::running && count >= 0) {
        ascdsl::isa::printf(ascdsl::AsFormat(text), {});
        free(text);
    }
    return count;
}
