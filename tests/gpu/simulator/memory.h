// Device memory that remembers who last touched each byte, and when.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "ptx.h"

// Threads run one after another from barrier to barrier. The clock ticks at each barrier, block and
// launch, so two accesses are unordered if they are from different blocks of one launch, or from
// different threads at one time.
struct Clock {
    uint32_t now = 1, block_start = 1, launch_start = 1;
    uint16_t thread = 0;
    // A select may read, and then drop, a value that was never computed.
    bool allows_unwritten_reads = false;
};

enum class Access { read, write, atomic };

class Memory {
public:
    std::vector<uint8_t> bytes;

    // Unwritten bytes make a float NaN, and an integer far from any small one.
    Memory(const char *name, size_t size) : bytes(size, 0xFF), name(name), history(size) {}

    void check_bounds(uint64_t offset, uint64_t size) const {
        if (offset > bytes.size() || size > bytes.size() - offset) {
            throw Fault{ILLEGAL_ADDRESS, "out of bounds: " + std::to_string(size) + " bytes at " +
                                             std::to_string(int64_t(offset)) + " in " + name +
                                             " of " + std::to_string(bytes.size()) + " bytes"};
        }
    }

    void forget() {
        std::fill(bytes.begin(), bytes.end(), 0xFF);
        history = Histories(bytes.size());
    }

    void note_copy(uint64_t offset, uint64_t size) {
        std::fill_n(&history[offset], size, History{{1, 0}, {}});
    }

    // A loop of compare-and-swap starts with a plain read of what others are changing.
    void check_read(const Clock &clock, uint64_t offset, uint64_t size, bool tolerates_atomics) {
        check_written(clock, offset, size, tolerates_atomics);
        for (History *byte = &history[offset]; size--; byte++) {
            if (races(clock, byte->write) && !(tolerates_atomics && byte->write.thread == ATOMIC)) {
                fail("race: read of another thread's write with no barrier between", byte);
            }
            if (!races(clock, byte->read)) {
                byte->read = {clock.now, clock.thread};
            } else {
                byte->read.thread = SEVERAL;
            }
        }
    }

    void write(const Clock &clock, uint64_t offset, uint64_t size, const void *data) {
        // Overlapping tiles write equal values twice, which no reader can tell from once.
        bool is_change = memcmp(&bytes[offset], data, size);
        memcpy(&bytes[offset], data, size);
        for (History *byte = &history[offset]; size--; byte++) {
            if (is_change && races(clock, byte->write)) fail("race: two threads write", byte);
            if (is_change && races(clock, byte->read)) {
                fail("race: write over another thread's read with no barrier between", byte);
            }
            byte->write = {clock.now, clock.thread};
        }
    }

    void check_atomic(const Clock &clock, uint64_t offset, uint64_t size, bool tolerates_reads) {
        check_written(clock, offset, size, tolerates_reads);
        for (History *byte = &history[offset]; size--; byte++) {
            if ((byte->write.thread != ATOMIC && races(clock, byte->write)) ||
                (!tolerates_reads && races(clock, byte->read))) {
                fail("race: atomic update beside a plain access with no barrier between", byte);
            }
            byte->write = {clock.now, ATOMIC};
        }
    }

private:
    static constexpr uint16_t SEVERAL = 0xFFFF, ATOMIC = 0xFFFE;

    struct Touch {
        uint32_t time = 0;
        uint16_t thread = 0;
    };
    struct History {
        Touch write, read;
    };

    // calloc, unlike a vector, takes no memory for the pages that stay untouched.
    struct Histories : std::unique_ptr<History[], void (*)(void *)> {
        explicit Histories(size_t size)
            : unique_ptr(static_cast<History *>(calloc(size + 1, sizeof(History))), free) {
            if (!get()) throw Fault{OUT_OF_MEMORY, "the host has no memory to simulate this"};
        }
    };

    const char *name;
    Histories history;

    // A compare-and-swap of one byte takes the whole word.
    void check_written(const Clock &clock, uint64_t offset, uint64_t size, bool any_will_do) const {
        const History *first = &history[offset], *end = first + size;
        auto is_unwritten = [](const History &byte) { return !byte.write.time; };
        const History *found = std::find_if(first, end, is_unwritten);
        if (found == end || clock.allows_unwritten_reads) return;
        if (any_will_do && !std::all_of(first, end, is_unwritten)) return;
        fail("read before anything was written", found);
    }

    static bool races(const Clock &clock, Touch earlier) {
        if (earlier.time == clock.now) return earlier.thread != clock.thread;
        return earlier.time >= clock.launch_start && earlier.time < clock.block_start;
    }

    [[noreturn]] void fail(const char *what, const History *byte) const {
        std::string place = ", at byte " + std::to_string(byte - history.get()) + " of " + name;
        throw Fault{ILLEGAL_ADDRESS, what + place};
    }
};

// Device addresses are not canonical on any host, so the host crashes if it follows one. The bits
// above the offset number the allocation, and no number is used twice.
class Heap {
public:
    static constexpr int OFFSET_BITS = 36;
    static constexpr uint64_t SHARED_WINDOW = uint64_t(0x4000) << 48;
    static constexpr uint64_t LOCAL_WINDOW = SHARED_WINDOW + (uint64_t(1) << OFFSET_BITS);

    uint64_t live_bytes = 0, live_count = 0;

    uint64_t allocate(size_t size) {
        allocations.push_back(new Memory("an allocation", size));
        live_bytes += size;
        live_count++;
        return SHARED_WINDOW + (uint64_t(allocations.size() - 1) << OFFSET_BITS);
    }

    void free(uint64_t address) {
        Memory &memory = find(address);
        if (offset_of(address)) throw Fault{INVALID_VALUE, "freed from the middle"};
        live_bytes -= memory.bytes.size();
        live_count--;
        delete &memory;
        allocations[number_of(address)] = nullptr;
    }

    Memory &find(uint64_t address) const {
        uint64_t number = number_of(address);
        if (number >= allocations.size()) throw Fault{ILLEGAL_ADDRESS, "not a device address"};
        if (!allocations[number]) throw Fault{ILLEGAL_ADDRESS, "the memory has been freed"};
        return *allocations[number];
    }

    void forget_contents() {
        for (Memory *memory : allocations) {
            if (memory) memory->forget();
        }
    }

    // Rounds to the nearest allocation, so that an address just before one is reported against it.
    static uint64_t number_of(uint64_t address) {
        return (address - SHARED_WINDOW + (uint64_t(1) << (OFFSET_BITS - 1))) >> OFFSET_BITS;
    }

    static uint64_t offset_of(uint64_t address) {
        return address - SHARED_WINDOW - (number_of(address) << OFFSET_BITS);
    }

private:
    std::vector<Memory *> allocations{nullptr, nullptr}; // The two windows come first.
};
