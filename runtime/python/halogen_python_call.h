/* Calls a compiled pipeline with Python objects, guided by the pipeline's metadata. The JIT and
 * extension modules share this file, so it is both C and C++ and keeps to CPython's stable ABI.
 *
 * Include Python.h and HalideRuntime.h first. */
#ifndef HALOGEN_PYTHON_CALL_H
#define HALOGEN_PYTHON_CALL_H

#include <stdarg.h>
#include <string.h>

/* In halide_buffer_t.flags of a descriptor made for Python memory. */
#define HALOGEN_READ_ONLY ((uint64_t)1 << 32)

/* A Python function is a tuple whose first item is the address of one of these. */
typedef struct halogen_binding {
    int (*run)(void **arguments);
    const halide_filter_metadata_t *metadata;
    PyObject *argument_error; /* exception types */
    PyObject *layout_error;   /* for a buffer of the wrong type or number of dimensions */
    PyObject *run_error;
    /* The other two are null in an extension module. With them, the first argument is a user
     * context that the call supplies, and the `value` of each item of `bound` gives the next. */
    PyObject *buffer_class;
    PyObject *bound;
} halogen_binding;

typedef struct halogen_slot {
    PyObject *object;     /* what was passed */
    PyObject *descriptor; /* a bytearray: a halide_buffer_t and then its dimensions */
    Py_buffer view;       /* held if view.obj is not null */
    union {
        uint64_t bits; /* every target is little-endian, so a narrower value is its first bytes */
        float f32;
        double f64;
    } scalar;
} halogen_slot;

static struct {
    PyObject *none, *value, *array, *descriptor;
    PyObject *messages; /* errors not yet raised, by user context, else by thread, else under 0 */
} halogen_python;

/* ---- What the runtime says */

static void halogen_python_print(void *user_context, const char *text) {
    if (!Py_IsInitialized()) { /* The profiler reports at exit, when Python has gone. */
        halide_default_print(user_context, text);
        return;
    }
    PyGILState_STATE state = PyGILState_Ensure();
    PySys_FormatStdout("%s", text);
    PyGILState_Release(state);
}

static void halogen_python_error(void *user_context, const char *text) {
    void *owner = user_context ? user_context : (void *)PyGILState_GetThisThreadState();
    size_t length = strlen(text);
    while (length > 0 && text[length - 1] == '\n') length--;
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *key = PyLong_FromVoidPtr(owner);
    PyObject *message = PyUnicode_DecodeUTF8(text, (Py_ssize_t)length, "replace");
    /* The first message of a call is the cause. Those after it are consequences. */
    if (key && message && !PyDict_GetItem(halogen_python.messages, key)) {
        PyDict_SetItem(halogen_python.messages, key, message);
    }
    PyErr_Clear();
    Py_DecRef(key);
    Py_DecRef(message);
    PyGILState_Release(state);
}

/* Removes the owner's message. It goes into *message unless that has one already. */
static void halogen_take_message(void *owner, PyObject **message) {
    PyObject *key = PyLong_FromVoidPtr(owner);
    PyObject *found = key ? PyDict_GetItem(halogen_python.messages, key) : NULL;
    if (found) {
        if (!*message) Py_IncRef(*message = found);
        PyDict_DelItem(halogen_python.messages, key);
    }
    Py_DecRef(key);
}

static PyObject *halogen_finish(const halogen_binding *binding, void *user_context, int code) {
    PyObject *message = NULL;
    if (PyDict_Size(halogen_python.messages) > 0) {
        if (user_context) halogen_take_message(user_context, &message);
        halogen_take_message(PyGILState_GetThisThreadState(), &message);
        if (code != 0) halogen_take_message(NULL, &message);
    }
    if (code == 0) {
        Py_DecRef(message);
        Py_IncRef(halogen_python.none);
        return halogen_python.none;
    }
    if (!message) message = PyUnicode_FromFormat("%s: error %d.", binding->metadata->name, code);
    int is_layout = code == halide_error_code_bad_type || code == halide_error_code_bad_dimensions;
    PyObject *type = is_layout ? binding->layout_error : binding->run_error;
    PyObject *error = PyObject_CallFunction(type, "N", message);
    PyObject *number = error ? PyLong_FromLongLong(code) : NULL;
    if (number && PyObject_SetAttrString(error, "code", number) == 0) PyErr_SetObject(type, error);
    Py_DecRef(number);
    Py_DecRef(error);
    return NULL;
}

/* Raises an error about the arguments, and returns -1. */
static int halogen_refuse(const halogen_binding *binding, PyObject *type, const char *format, ...) {
    PyErr_Clear();
    va_list values;
    va_start(values, format);
    PyObject *text = PyUnicode_FromFormatV(format, values);
    va_end(values);
    if (text) PyErr_Format(type, "%s: %U", binding->metadata->name, text);
    Py_DecRef(text);
    return -1;
}

/* ---- Scalars */

/* The nearest 16-bit float that has so many bits of fraction. Ties go to even. */
static uint64_t halogen_narrow_float(uint64_t double_bits, int fraction_bits) {
    const uint64_t one = (uint64_t)1 << 52;
    uint64_t sign = double_bits >> 63 << 15, magnitude = double_bits << 1 >> 1;
    uint64_t infinity = 0x7fff >> fraction_bits << fraction_bits;
    if (magnitude > 2047 * one) return 0x7fff;
    int exponent = (int)(magnitude >> 52) - 1023 + (0x3fff >> fraction_bits);
    int dropped = 52 - fraction_bits + (exponent < 1 ? 1 - exponent : 0);
    if (dropped > 53) return sign;
    uint64_t digits = one | (magnitude & (one - 1));
    digits += ((uint64_t)1 << (dropped - 1)) - 1 + (digits >> dropped & 1);
    uint64_t result = (digits >> dropped) + ((uint64_t)(exponent < 1 ? 0 : exponent - 1) << fraction_bits);
    return sign | (result < infinity ? result : infinity);
}

/* Returns whether the object is a value of the type. It may leave an exception set if not. */
static int halogen_read_scalar(int code, int bits, halogen_slot *slot) {
    if (code == halide_type_float || code == halide_type_bfloat || bits == 1) {
        double value = slot->scalar.f64 = PyFloat_AsDouble(slot->object);
        if (value == -1 && PyErr_Occurred()) return 0;
        if (bits == 32) slot->scalar.f32 = (float)value;
        if (bits == 16) {
            int fraction_bits = code == halide_type_float ? 10 : 7;
            slot->scalar.bits = halogen_narrow_float(slot->scalar.bits, fraction_bits);
        }
        if (bits == 1) slot->scalar.bits = value != 0;
        return bits != 1 || value == 0 || value == 1;
    }
    if (code == halide_type_int) {
        long long value = PyLong_AsLongLong(slot->object);
        if (value == -1 && PyErr_Occurred()) return 0;
        slot->scalar.bits = (uint64_t)value;
        return value >> (bits - 1) == 0 || value >> (bits - 1) == -1;
    }
    if (code == halide_type_handle && slot->object == halogen_python.none) return 1;
    PyObject *integer = PyNumber_Index(slot->object);
    if (!integer) return 0;
    slot->scalar.bits = PyLong_AsUnsignedLongLong(integer);
    Py_DecRef(integer);
    return !PyErr_Occurred() && slot->scalar.bits >> (bits - 1) <= 1;
}

static int halogen_pass_scalar(const halogen_binding *binding,
                               const struct halide_filter_argument_t *argument, halogen_slot *slot,
                               void **passed) {
    static const char *const kinds[] = {"int", "uint", "float", "handle", "bfloat"};
    int code = argument->type.code, bits = argument->type.bits;
    *passed = &slot->scalar;
    if (halogen_read_scalar(code, bits, slot)) return 0;
    const char *format = bits == 1 ? "%s cannot be %R: its type is bool."
                                   : "%s cannot be %R: its type is %s%d.";
    return halogen_refuse(binding, binding->argument_error, format, argument->name, slot->object,
                          kinds[code], bits);
}

/* ---- Buffers */

/* The halide_type_code_t of a format of the struct module, or -1. */
static int halogen_format_code(const char *format) {
    if (!format) return halide_type_uint;
    if (*format == '@' || *format == '=' || *format == '<') format++;
    if (!format[0] || format[1]) return -1;
    if (strchr("BHILQN?", *format)) return halide_type_uint;
    if (strchr("efd", *format)) return halide_type_float;
    return strchr("bhilqn", *format) ? halide_type_int : -1;
}

/* Makes slot->descriptor for an object with the buffer protocol. Its last axis is dimension 0. */
static int halogen_describe(const halogen_binding *binding, const char *name, PyObject *array,
                            halogen_slot *slot) {
    Py_buffer *view = &slot->view;
    if (PyObject_GetBuffer(array, view, PyBUF_RECORDS_RO) != 0) {
        view->obj = NULL;
        return halogen_refuse(binding, binding->argument_error,
                              "%s must be a Buffer or an array of numbers, not %.80R.", name,
                              slot->object);
    }
    int code = halogen_format_code(view->format);
    if (code < 0) {
        return halogen_refuse(binding, binding->layout_error,
                              "the elements of %s have the format \"%s\". A pipeline takes bools, "
                              "integers and floats, in the machine's byte order.",
                              name, view->format);
    }
    size_t size = sizeof(halide_buffer_t) + (size_t)view->ndim * sizeof(halide_dimension_t);
    slot->descriptor = PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)size);
    if (!slot->descriptor) return -1;
    halide_buffer_t *buffer = (halide_buffer_t *)memset(PyByteArray_AsString(slot->descriptor), 0, size);
    buffer->host = (uint8_t *)view->buf;
    buffer->flags = halide_buffer_flag_host_dirty | (view->readonly ? HALOGEN_READ_ONLY : 0);
    buffer->type.code = (halide_type_code_t)code;
    buffer->type.bits = (uint8_t)(view->format && strchr(view->format, '?') ? 1 : 8 * view->itemsize);
    buffer->type.lanes = 1;
    buffer->dimensions = view->ndim;
    halide_dimension_t *dim = (halide_dimension_t *)(buffer + 1);
    Py_ssize_t dense = view->itemsize;
    for (int axis = view->ndim - 1; axis >= 0; axis--, dim++) {
        Py_ssize_t extent = view->shape[axis], bytes = view->strides ? view->strides[axis] : dense;
        Py_ssize_t stride = bytes / view->itemsize;
        dense *= extent;
        dim->extent = (int32_t)extent;
        dim->stride = (int32_t)stride;
        if (dim->extent != extent || (extent > 1 && dim->stride * view->itemsize != bytes)) {
            return halogen_refuse(binding, binding->layout_error,
                                  "axis %d of %s has %zd elements, %zd bytes apart. Its size, and "
                                  "its stride in whole elements, must each fit in an int32.",
                                  axis, name, extent, bytes);
        }
    }
    return 0;
}

/* A Buffer keeps its descriptor. Until it has one, it is no more than its array. */
static int halogen_fetch_descriptor(const halogen_binding *binding, const char *name,
                                    halogen_slot *slot) {
    slot->descriptor = PyObject_GetAttr(slot->object, halogen_python.descriptor);
    if (slot->descriptor != halogen_python.none) return slot->descriptor ? 0 : -1;
    Py_DecRef(slot->descriptor);
    slot->descriptor = NULL;
    PyObject *array = PyObject_GetAttr(slot->object, halogen_python.array);
    int status = array ? halogen_describe(binding, name, array, slot) : -1;
    Py_DecRef(array);
    if (status != 0) return status;
    return PyObject_SetAttr(slot->object, halogen_python.descriptor, slot->descriptor);
}

static int halogen_pass_buffer(const halogen_binding *binding,
                               const struct halide_filter_argument_t *argument, halogen_slot *slot,
                               void **passed) {
    static const char raw_method[] = "_get_raw_halide_buffer_t"; /* Halide's Buffer has it too. */
    PyObject *type = PyObject_Type(slot->object);
    int is_buffer = binding->buffer_class
                        ? PyType_IsSubtype((PyTypeObject *)type, (PyTypeObject *)binding->buffer_class)
                        : PyObject_HasAttrString(slot->object, raw_method);
    Py_DecRef(type);
    halide_buffer_t *buffer;
    if (is_buffer && !binding->buffer_class) {
        PyObject *address = PyObject_CallMethod(slot->object, raw_method, NULL);
        buffer = address ? (halide_buffer_t *)PyLong_AsVoidPtr(address) : NULL;
        Py_DecRef(address);
        if (PyErr_Occurred()) return -1;
    } else {
        int status = is_buffer ? halogen_fetch_descriptor(binding, argument->name, slot)
                               : halogen_describe(binding, argument->name, slot->object, slot);
        if (status != 0) return status;
        buffer = (halide_buffer_t *)PyByteArray_AsString(slot->descriptor);
        buffer->dim = (halide_dimension_t *)(buffer + 1);
    }
    *passed = buffer;
    if (argument->kind == halide_argument_kind_output_buffer && buffer &&
        (buffer->flags & HALOGEN_READ_ONLY)) {
        return halogen_refuse(binding, binding->run_error,
                              "the output %s is read-only. Pass an array that can be written.",
                              argument->name);
    }
    return 0;
}

/* ---- The call */

/* The elements of a tuple are named like "out.0", which is spelt out_0 as a keyword. */
static int halogen_is_keyword_for(const char *keyword, const char *name) {
    for (; *name; keyword++, name++) {
        if (*keyword != *name && !(*keyword == '_' && *name == '.')) return 0;
    }
    return !*keyword;
}

/* Raises an error that ends by listing the arguments. It takes over `fault`. */
static int halogen_refuse_call(const halogen_binding *binding, int first, PyObject *fault) {
    for (int i = first; fault && i < binding->metadata->num_arguments; i++) {
        PyObject *longer = PyUnicode_FromFormat(i == first ? "%U It takes %s" : "%U, %s", fault,
                                                binding->metadata->arguments[i].name);
        Py_DecRef(fault);
        fault = longer;
    }
    if (!fault) return -1;
    halogen_refuse(binding, binding->argument_error, "%U, and writes into the outputs.", fault);
    Py_DecRef(fault);
    return -1;
}

/* Gives each slot from `first` on the object that the caller passed for it. */
static int halogen_match_arguments(const halogen_binding *binding, halogen_slot *slots, int first,
                                   PyObject *const *values, Py_ssize_t positional,
                                   PyObject *keywords) {
    const struct halide_filter_argument_t *arguments = binding->metadata->arguments;
    int count = binding->metadata->num_arguments;
    PyObject *error = binding->argument_error;
    if (positional > count - first) {
        const char *format = "expected at most %d positional arguments, but saw %zd.";
        return halogen_refuse_call(binding, first,
                                   PyUnicode_FromFormat(format, count - first, positional));
    }
    for (Py_ssize_t i = 0; i < positional; i++) Py_IncRef(slots[first + i].object = values[i]);
    for (Py_ssize_t k = keywords ? PyTuple_Size(keywords) : 0; k-- > 0;) {
        const char *keyword = PyUnicode_AsUTF8AndSize(PyTuple_GetItem(keywords, k), NULL);
        if (!keyword) return -1;
        int i = first;
        while (i < count && strcmp(keyword, arguments[i].name) != 0) i++;
        if (i == count) {
            i = first;
            while (i < count && !halogen_is_keyword_for(keyword, arguments[i].name)) i++;
        }
        if (i == count) {
            PyObject *fault = PyUnicode_FromFormat("no argument is named %s.", keyword);
            return halogen_refuse_call(binding, first, fault);
        }
        if (slots[i].object) return halogen_refuse(binding, error, "%s was given twice.", keyword);
        Py_IncRef(slots[i].object = values[positional + k]);
    }
    for (int i = first; i < count; i++) {
        if (!slots[i].object) {
            PyObject *fault = PyUnicode_FromFormat("the argument %s is missing.", arguments[i].name);
            return halogen_refuse_call(binding, first, fault);
        }
    }
    return 0;
}

static int halogen_fetch_bound(const halogen_binding *binding, halogen_slot *slots, int end) {
    for (int i = 1; i < end; i++) {
        const struct halide_filter_argument_t *argument = &binding->metadata->arguments[i];
        PyObject *parameter = PyTuple_GetItem(binding->bound, i - 1);
        slots[i].object = PyObject_GetAttr(parameter, halogen_python.value);
        if (!slots[i].object) return -1;
        if (slots[i].object == halogen_python.none) {
            int is_scalar = argument->kind == halide_argument_kind_input_scalar;
            return halogen_refuse(binding, binding->argument_error,
                                  "the %s %s has no value. Give it one with set().",
                                  is_scalar ? "Param" : "ImageParam", argument->name);
        }
    }
    return 0;
}

static PyObject *halogen_python_call(PyObject *self, PyObject *const *values, Py_ssize_t positional,
                                     PyObject *keywords) {
    const halogen_binding *binding = (halogen_binding *)PyLong_AsVoidPtr(PyTuple_GetItem(self, 0));
    const struct halide_filter_argument_t *arguments = binding->metadata->arguments;
    int count = binding->metadata->num_arguments;
    int supplied = binding->bound ? 1 : 0;
    int first = binding->bound ? 1 + (int)PyTuple_Size(binding->bound) : 0;
    size_t size = (size_t)count * (sizeof(halogen_slot) + sizeof(void *));
    halogen_slot *slots = (halogen_slot *)PyMem_Malloc(size);
    if (!slots) return PyErr_NoMemory();
    memset(slots, 0, size);
    void **passed = (void **)(slots + count);
    if (supplied) {
        slots[0].scalar.bits = (uintptr_t)slots; /* Any address that no other call has will do. */
        passed[0] = &slots[0].scalar;
    }

    int status = halogen_match_arguments(binding, slots, first, values, positional, keywords);
    if (status == 0) status = halogen_fetch_bound(binding, slots, first);
    for (int i = supplied; i < count && status == 0; i++) {
        status = arguments[i].kind == halide_argument_kind_input_scalar
                     ? halogen_pass_scalar(binding, &arguments[i], &slots[i], &passed[i])
                     : halogen_pass_buffer(binding, &arguments[i], &slots[i], &passed[i]);
    }
    PyObject *result = NULL;
    if (status == 0) {
        PyThreadState *thread = PyEval_SaveThread();
        int code = binding->run(passed);
        PyEval_RestoreThread(thread);
        int has_context = supplied || strcmp(arguments[0].name, "__user_context") == 0;
        result = halogen_finish(binding, has_context ? *(void **)passed[0] : NULL, code);
    }
    for (int i = supplied; i < count; i++) {
        if (slots[i].view.obj) PyBuffer_Release(&slots[i].view);
        Py_DecRef(slots[i].descriptor);
        Py_DecRef(slots[i].object);
    }
    PyMem_Free(slots);
    return result;
}

static void halogen_define_method(PyMethodDef *method, const char *name) {
    method->ml_name = name;
    method->ml_meth = (PyCFunction)(void (*)(void))halogen_python_call;
    method->ml_flags = METH_FASTCALL | METH_KEYWORDS;
}

/* Call this once, before any pipeline. It takes over the runtime's errors and printing. */
static int halogen_python_start(void) {
    if (!(halogen_python.none = Py_BuildValue("")) ||
        !(halogen_python.value = PyUnicode_InternFromString("value")) ||
        !(halogen_python.array = PyUnicode_InternFromString("_array")) ||
        !(halogen_python.descriptor = PyUnicode_InternFromString("_descriptor")) ||
        !(halogen_python.messages = PyDict_New())) {
        return -1;
    }
    halide_set_error_handler(halogen_python_error);
    halide_set_custom_print(halogen_python_print);
    return 0;
}

#endif
