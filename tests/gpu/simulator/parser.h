// Decodes PTX text. Whatever it does not know is an error, never a guess.
#pragma once

#include <algorithm>

#include "ptx.h"

class Parser {
public:
    explicit Parser(const char *text) : cursor(text) { advance(); }

    Module parse_module() {
        Module module;
        while (!token.empty()) {
            if (accept(".version") || accept(".address_size") || accept(".target")) {
                advance();
            } else if (accept(".visible") || accept(".weak") || accept(".extern")) {
            } else if (accept(".shared")) {
                module_shared.push_back(parse_variable());
                expect(";");
            } else {
                expect(".entry");
                Kernel &entry = module[token];
                parse_kernel(entry);
            }
        }
        return module;
    }

private:
    struct Variable {
        std::string name;
        uint32_t bytes, alignment;
    };

    const char *cursor, *token_start = nullptr;
    std::string token;
    std::vector<Variable> module_shared;
    Kernel *kernel = nullptr;
    std::map<std::string, Slot> slots;
    std::map<std::string, uint32_t> labels;
    std::map<std::string, std::vector<std::string>> jump_tables;
    std::vector<std::pair<size_t, std::string>> jumps;

    [[noreturn]] void refuse(const std::string &what) {
        throw Fault{INVALID_PTX, "the simulator does not know " + what};
    }

    void advance() {
        while (isspace(*cursor) || !strncmp(cursor, "//", 2)) {
            cursor += isspace(*cursor) ? 1 : strcspn(cursor, "\n");
        }
        auto is_word = [](char c) { return c && (isalnum(c) || strchr("_$%.-", c)); };
        token_start = cursor;
        if (*cursor && is_word(*cursor++)) {
            while (is_word(*cursor)) cursor++;
        }
        token.assign(token_start, cursor);
    }

    std::string take() {
        if (token.empty()) refuse("a module that ends here");
        std::string taken = token;
        advance();
        return taken;
    }

    bool accept(const char *word) { return token == word && (advance(), true); }

    void expect(const char *word) {
        if (!accept(word)) refuse("'" + token + "' in the place of '" + word + "'");
    }

    static bool parse_type(const std::string &word, Type &type) {
        if (word == "pred") return type = {'b', 1}, true;
        if (word == "f16x2") return type = {'f', 16, true}, true;
        if (word.size() < 2 || !strchr("busf", word[0]) || !isdigit(word[1])) return false;
        return type = {word[0], uint8_t(std::stoi(word.substr(1)))}, true;
    }

    Variable parse_variable() {
        Type type;
        uint32_t alignment = 0;
        while (token[0] == '.') {
            if (!accept(".align")) {
                parse_type(take().substr(1), type);
            } else {
                alignment = std::stoi(take());
            }
        }
        Variable variable{take(), type.bits / 8u, std::max(alignment, type.bits / 8u)};
        if (accept("[")) {
            variable.bytes *= token == "]" ? 0 : std::stoi(take());
            expect("]");
        }
        return variable;
    }

    // Gives the variable the next address in a state space that has `used` bytes so far.
    uint32_t place(const Variable &variable, uint32_t &used) {
        uint32_t address =
            (used + variable.alignment - 1) / variable.alignment * variable.alignment;
        used = address + variable.bytes;
        slots[variable.name] = new_slot(address);
        return address;
    }

    Slot new_slot(uint64_t value) {
        kernel->registers.push_back(value);
        return kernel->registers.size() - 1;
    }

    void start_kernel(Kernel &entry) {
        kernel = &entry;
        kernel->name = take();
        kernel->registers.assign(FIRST_FREE_SLOT, 0);
        kernel->registers[ONE] = 1;
        slots = {{"_", SINK}};
        labels.clear();
        jumps.clear();
        Slot slot = TID;
        for (std::string name : {"%tid.", "%ctaid.", "%ntid.", "%nctaid."}) {
            for (char axis : {'x', 'y', 'z'}) slots[name + axis] = slot++;
        }
        for (const Variable &variable : module_shared) place(variable, kernel->static_shared_bytes);
    }

    void parse_kernel(Kernel &entry) {
        start_kernel(entry);
        expect("(");
        for (uint32_t used = 0; !accept(")"); accept(",")) {
            expect(".param");
            Variable parameter = parse_variable();
            kernel->parameters.push_back({place(parameter, used), parameter.bytes});
        }
        while (accept(".maxntid") || accept(".reqntid")) {
            kernel->most_threads = std::stoi(take());
            while (accept(",")) kernel->most_threads *= std::stoi(take());
        }
        expect("{");
        for (int depth = 1; depth > 0;) {
            if (token == "{" || token == "}") {
                depth += take() == "{" ? 1 : -1;
            } else {
                parse_statement();
            }
        }
        for (auto &[position, label] : jumps) {
            bool is_table = kernel->code[position].opcode == OP_brx;
            for (const std::string &name : is_table ? jump_tables[label] : std::vector{label}) {
                if (!labels.count(name)) refuse("the label " + name);
                kernel->code[position].targets.push_back(labels[name]);
            }
        }
    }

    void parse_statement() {
        if (accept(".reg")) {
            advance();
            do {
                std::string name = take();
                if (accept("<")) {
                    advance();
                    expect(">");
                } else {
                    slots[name] = new_slot(0);
                }
            } while (accept(","));
        } else if (accept(".pragma")) {
            while (token != ";") take();
        } else if (accept(".local")) {
            place(parse_variable(), kernel->local_bytes);
        } else if (accept(".shared")) {
            place(parse_variable(), kernel->static_shared_bytes);
        } else if (*cursor == ':') {
            std::string label = take();
            labels[label] = kernel->code.size();
            advance();
            if (!accept(".branchtargets")) return;
            do jump_tables[label].push_back(take());
            while (accept(","));
        } else {
            kernel->code.push_back(parse_instruction());
        }
        expect(";");
    }

    Slot parse_slot() {
        std::string word = take();
        auto known = slots.find(word);
        if (known != slots.end()) return known->second;
        if (word[0] == '%' && isdigit(word.back()))
            return slots[word] = new_slot(0xCDCDCDCDCDCDCDCD);
        if (!isdigit(word[word[0] == '-'])) refuse("the operand " + word);
        bool is_float = word[0] == '0' && word.size() > 2 && strchr("fd", word[1]);
        uint64_t value = strtoull(word.c_str() + 2 * is_float, nullptr, is_float ? 16 : 0);
        return slots[word] = new_slot(value);
    }

    void parse_name(Instruction &instruction) {
#define X(name) #name,
        static const std::vector<std::string> opcodes{OPCODES(X)}, modifiers{MODIFIERS(X)};
#undef X
        static const std::vector<std::string> spaces{"", "param", "global", "shared", "local"};
        std::string name = take();
        for (size_t start = 0, end; start < name.size(); start = end + 1) {
            end = std::min(name.find('.', start), name.size());
            std::string word = name.substr(start, end - start);
            size_t position;
            auto is_in = [&](const std::vector<std::string> &words) {
                position = std::find(words.begin(), words.end(), word) - words.begin();
                return position < words.size();
            };
            Type &next_type = instruction.type.kind ? instruction.source_type : instruction.type;
            if (start == 0) {
                if (!is_in(opcodes)) refuse("the instruction " + name);
                instruction.opcode = Opcode(position);
            } else if (is_in(modifiers)) {
                instruction.modifiers |= uint64_t(1) << position;
            } else if (is_in(spaces)) {
                instruction.space = Space(position);
            } else if (!parse_type(word, next_type)) {
                refuse("the instruction " + name);
            }
        }
    }

    Instruction parse_instruction() {
        Instruction instruction;
        instruction.text.assign(token_start, strcspn(token_start, ";"));
        if (accept("@")) {
            instruction.is_guard_negated = accept("!");
            instruction.guard = parse_slot();
        }
        parse_name(instruction);
        Opcode opcode = instruction.opcode;
        kernel->has_compare_and_swap |= instruction.has(MOD_cas);
        if (opcode == OP_st || opcode == OP_red || opcode == OP_brx) instruction.results = 0;
        uint8_t count = 0;
        for (bool is_first = true; token != ";"; is_first = false, accept(",")) {
            if (opcode == OP_bra || (opcode == OP_brx && !is_first)) {
                jumps.push_back({kernel->code.size(), take()});
            } else if (accept("[")) {
                instruction.address = parse_slot();
                if (accept("+")) instruction.offset = std::stoll(take());
                expect("]");
            } else {
                bool is_list = accept("{");
                do {
                    if (count == std::size(instruction.slots)) refuse(instruction.text);
                    instruction.slots[count++] = parse_slot();
                } while (is_list && accept(","));
                if (is_list) expect("}");
                if (is_first && instruction.results) instruction.results = count;
            }
        }
        instruction.operands = count - std::min(count, instruction.results);
        return instruction;
    }
};
