// Runs a grid: block after block, and in a block each thread in turn up to its next barrier.
#pragma once

#include "arithmetic.h"
#include "memory.h"

struct Shape {
    uint32_t x, y, z;
    uint64_t count() const { return uint64_t(x) * y * z; }
};

class Launch {
public:
    uint64_t instructions = 0, most_instructions = -1;

    Launch(const Kernel &kernel, Heap &heap, Clock &clock, uint32_t shared_bytes, void **values)
        : kernel(kernel),
          heap(heap),
          clock(clock),
          shared("shared memory", kernel.static_shared_bytes + shared_bytes) {
        for (auto [offset, bytes] : kernel.parameters) {
            parameters.resize(offset + bytes);
            memcpy(&parameters[offset], *values++, bytes);
        }
    }

    void run(Shape grid, Shape block) {
        for (size_t index = 0; index < block.count(); index++) {
            threads.push_back({kernel.registers, {"local memory", kernel.local_bytes}});
            uint64_t *registers = threads[index].registers.data();
            set_position(registers + TID, index, block);
            std::copy_n(&block.x, 3, registers + NTID);
            std::copy_n(&grid.x, 3, registers + NCTAID);
        }
        clock.launch_start = ++clock.now;
        for (uint64_t index = 0; index < grid.count(); index++) {
            for (Thread &thread : threads) {
                set_position(&thread.registers[CTAID], index, grid);
                thread.next = 0;
                if (kernel.local_bytes) thread.local.forget();
            }
            shared.forget();
            run_block(index);
        }
    }

private:
    static constexpr uint32_t FINISHED = -1;

    struct Thread {
        std::vector<uint64_t> registers;
        Memory local;
        uint32_t next = 0;
    };

    const Kernel &kernel;
    Heap &heap;
    Clock &clock;
    Memory shared;
    std::vector<uint8_t> parameters;
    std::vector<Thread> threads;

    static void set_position(uint64_t *position, uint64_t index, Shape shape) {
        position[0] = index % shape.x;
        position[1] = index / shape.x % shape.y;
        position[2] = index / shape.x / shape.y;
    }

    void run_block(uint64_t block) {
        clock.block_start = clock.now + 1;
        while (threads[0].next != FINISHED) {
            clock.now++;
            for (clock.thread = 0; clock.thread < threads.size(); clock.thread++) {
                Thread &thread = threads[clock.thread];
                try {
                    run_to_barrier(thread);
                } catch (Fault &fault) {
                    fault.message += ", in " + kernel.name + ", block " + std::to_string(block) +
                                     ", thread " + std::to_string(clock.thread) + ": " +
                                     kernel.code[thread.next - 1].text;
                    throw;
                }
                if (thread.next != threads[0].next) {
                    throw Fault{LAUNCH_FAILED, "divergent barrier in " + kernel.name};
                }
            }
        }
    }

    void run_to_barrier(Thread &thread) {
        uint64_t *registers = thread.registers.data();
        while (thread.next < kernel.code.size()) {
            const Instruction &in = kernel.code[thread.next++];
            if (++instructions > most_instructions) throw Fault{LAUNCH_FAILED, "too long"};
            if ((registers[in.guard] & 1) == in.is_guard_negated) continue;
            uint64_t &result = registers[in.slots[0]];
            uint64_t x = registers[in.slots[1]], y = registers[in.slots[2]];
            uint64_t z = registers[in.slots[3]];
            switch (in.opcode) {
            case OP_bar:
            case OP_barrier: return;
            case OP_ret:
            case OP_exit: thread.next = FINISHED; return;
            case OP_trap: throw Fault{LAUNCH_FAILED, "trap"};
            case OP_fence:
            case OP_membar: break;
            case OP_bra: thread.next = in.targets[0]; break;
            case OP_brx: thread.next = in.targets.at(uint32_t(result)); break;
            case OP_ld:
            case OP_st:
            case OP_atom:
            case OP_red: access(in, thread); break;
            case OP_mov: move(in, registers); break;
            case OP_selp: result = z & 1 ? x : y; break;
            case OP_cvt: result = convert(in, x); break;
            case OP_cvta:
                result = in.has(MOD_to) ? x - window(in.space) : x + window(in.space);
                break;
            default: result = compute(in, x, y, z, registers[in.slots[4]]);
            }
        }
        thread.next = FINISHED;
    }

    // Packs several operands into one result, or unpacks one into several.
    static void move(const Instruction &in, uint64_t *registers) {
        uint64_t value = 0;
        unsigned bits = in.type.bits / in.operands;
        for (int part = 0; part < in.operands; part++) {
            value |= low_bits(registers[in.slots[in.results + part]], bits) << bits * part;
        }
        for (int part = 0; part < in.results; part++) {
            registers[in.slots[part]] = value >> in.type.bits / in.results * part;
        }
    }

    static uint64_t window(Space space) {
        if (space == Space::shared) return Heap::SHARED_WINDOW;
        return space == Space::local ? Heap::LOCAL_WINDOW : 0;
    }

    Memory &memory_at(uint64_t address, Space space, Thread &thread) {
        uint64_t number = Heap::number_of(address);
        if (space == Space::global || number > 1) return heap.find(address);
        return number == 0 ? shared : thread.local;
    }

    void access(const Instruction &in, Thread &thread) {
        uint64_t *registers = thread.registers.data();
        uint64_t address = registers[in.address] + in.offset + window(in.space);
        unsigned lanes = in.has(MOD_v4) ? 4 : in.has(MOD_v2) ? 2 : 1;
        unsigned width = in.type.bits / 8, size = lanes * width;
        auto load = [&](const uint8_t *data) {
            for (unsigned lane = 0; lane < lanes; lane++) {
                uint64_t value = 0;
                memcpy(&value, data + lane * width, width);
                registers[in.slots[lane]] = to_integer(value, in.type);
            }
        };
        if (in.space == Space::param) return load(&parameters.at(address));

        Memory &memory = memory_at(address, in.space, thread);
        uint64_t offset = Heap::offset_of(address);
        memory.check_bounds(offset, size);
        if (address % size) throw Fault{MISALIGNED_ADDRESS, "misaligned address"};
        uint8_t *data = &memory.bytes[offset];
        if (in.opcode == OP_ld) {
            // LLVM may read a thread's own array ahead of the test that says whether to.
            if (&memory != &thread.local) {
                memory.check_read(clock, offset, size, kernel.has_compare_and_swap);
            }
            load(data);
        } else if (in.opcode == OP_st) {
            uint8_t packed[32];
            for (unsigned lane = 0; lane < lanes; lane++) {
                memcpy(packed + lane * width, &registers[in.slots[lane]], width);
            }
            memory.write(clock, offset, size, packed);
        } else {
            memory.check_atomic(clock, offset, size, kernel.has_compare_and_swap);
            uint64_t old = 0;
            memcpy(&old, data, size);
            const Slot *operands = in.slots + in.results;
            uint64_t updated = combine(in, old, registers[operands[0]], registers[operands[1]]);
            memcpy(data, &updated, size);
            if (in.results) registers[in.slots[0]] = old;
        }
    }
};
