// Saves most scalar reads their round trip. With an answer, the simulator also copies the defined
// bytes around the element. The core reads from that copy until it issues something that may change
// those bytes, or that may order another core's write before it. Every read is still recorded.
#include <cstring>

#include "ascdsl/tensors.h"
#include "runtime.h"

namespace ascdsl {
namespace {

constexpr int kPagesPerSpace = 32;

int64_t AddressOf(const Tensor& element) { return BaseOf(element) + element.offset; }

int SlotOf(Space space, int64_t address)
{
    const uint64_t number = address / kPageBytes + (address >> kBufferShift) * 5;
    return number % kPagesPerSpace + (space == Space::GM) * kPagesPerSpace;
}

// The copy of an element, or null.
char* Find(const Tensor& element, size_t bytes)
{
    Pages& pages = running->pages;
    if (pages.records != running->records) {
        pages.held = 0, pages.records = running->records;
    }
    const int64_t address = AddressOf(element);
    const int slot = SlotOf(element.space, address);
    Pages::Page* page = pages.held >> slot & 1 ? &pages.slots[slot] : nullptr;
    const bool has = page && page->low <= address && address + static_cast<int64_t>(bytes) <= page->high;
    return has ? page->bytes + address % kPageBytes : nullptr;
}

bool IsPaged(const Tensor& element) { return element.space == Space::GM || element.space == Space::UB; }

}  // namespace

void KeepPages() { running->pages.records += 1; }

void ForgetPages(const Tensor& written)
{
    Pages& pages = running->pages;
    if (!pages.held || !IsPaged(written)) {
        return;
    }
    // The size of a GlobalTensor says little, so there a write may reach the whole allocation.
    const bool gm = written.space == Space::GM;
    const int64_t base = BaseOf(written), span = int64_t{1} << kBufferShift;
    const int64_t low = gm ? (base + span / 2) / span * span : base + std::min<int64_t>(written.offset, 0);
    const int64_t high = gm || written.size == kUnsized ? low + span : base + std::max(written.size, written.offset + 1);
    for (uint64_t left = pages.held; left; left &= left - 1) {
        const int slot = __builtin_ctzll(left);
        if (pages.slots[slot].low < high && low < pages.slots[slot].high) {
            pages.held &= ~(uint64_t{1} << slot);
        }
    }
}

bool Recall(const Tensor& element, void* value, size_t bytes)
{
    const char* copy = IsPaged(element) ? Find(element, bytes) : nullptr;
    if (copy) {
        memcpy(value, copy, bytes);
    }
    return copy;
}

void Remember(const Tensor& element, const void* value, size_t bytes)
{
    if (char* copy = IsPaged(element) ? Find(element, bytes) : nullptr) {
        memcpy(copy, value, bytes);
    }
}

int64_t AnswerWithPage(const Tensor& element)
{
    Ring& ring = *running->ring;
    ring.wants_page = IsPaged(element), ring.page_low = ring.page_high = 0;
    const int64_t answer = Answer();
    ring.wants_page = false;
    if (ring.page_low < ring.page_high) {
        Pages& pages = running->pages;
        const int slot = SlotOf(element.space, ring.page_low);
        if (!pages.slots) {
            pages.slots.reset(new Pages::Page[2 * kPagesPerSpace]);
        }
        Pages::Page& page = pages.slots[slot];
        page.low = ring.page_low, page.high = ring.page_high;
        const int64_t start = page.low % kPageBytes;
        memcpy(page.bytes + start, reinterpret_cast<char*>(ring.page) + start, page.high - page.low);
        pages.held |= uint64_t{1} << slot;
    }
    return answer;
}

}  // namespace ascdsl
