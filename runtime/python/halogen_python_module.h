/* Defines an extension module with one function for each pipeline. Before including this, include
 * Python.h, HalideRuntime.h, halogen_python_call.h and the pipelines' headers, and define
 *
 *   HALIDE_PYTHON_EXTENSION_MODULE_NAME   such as  filters
 *   HALIDE_PYTHON_EXTENSION_FUNCTIONS     such as  X(blur) X(tones::brighten)
 */
#ifndef HALOGEN_PYTHON_MODULE_H
#define HALOGEN_PYTHON_MODULE_H

#include <string>

namespace {

struct halogen_function {
    int (*run)(void **);
    const halide_filter_metadata_t *(*metadata)();
    halogen_binding binding;
    PyMethodDef method;
    std::string documentation;
};

#define X(name) {name##_argv, name##_metadata, {}, {}, {}},
halogen_function halogen_functions[] = {HALIDE_PYTHON_EXTENSION_FUNCTIONS};
#undef X

/* In the form that help() and inspect.signature read. */
std::string halogen_signature(const char *name, const halide_filter_metadata_t *metadata) {
    std::string text = std::string(name) + "(";
    for (int i = 0; i < metadata->num_arguments; i++) {
        if (i > 0) text += ", ";
        for (const char *c = metadata->arguments[i].name; *c; c++) text += *c == '.' ? '_' : *c;
    }
    return text + ")\n--\n\nRuns the pipeline, which writes into the output arrays.";
}

int halogen_add_function(PyObject *module, halogen_function &function) {
    const halide_filter_metadata_t *metadata = function.metadata();
    const char *last_colon = strrchr(metadata->name, ':');
    const char *name = last_colon ? last_colon + 1 : metadata->name;
    function.binding = {function.run,       metadata, PyExc_TypeError, PyExc_ValueError,
                        PyExc_RuntimeError, nullptr,  nullptr};
    function.documentation = halogen_signature(name, metadata);
    function.method.ml_doc = function.documentation.c_str();
    halogen_define_method(&function.method, name);
    PyObject *self = Py_BuildValue("(N)", PyLong_FromVoidPtr(&function.binding));
    PyObject *callable = self ? PyCFunction_NewEx(&function.method, self, nullptr) : nullptr;
    int status = PyModule_AddObjectRef(module, name, callable);
    Py_DecRef(callable);
    Py_DecRef(self);
    return status;
}

}  // namespace

#define HALOGEN_QUOTE_(name) #name
#define HALOGEN_QUOTE(name) HALOGEN_QUOTE_(name)
#define HALOGEN_INITIALIZER_(name) PyInit_##name
#define HALOGEN_INITIALIZER(name) HALOGEN_INITIALIZER_(name)

PyMODINIT_FUNC HALOGEN_INITIALIZER(HALIDE_PYTHON_EXTENSION_MODULE_NAME)(void) {
    static PyModuleDef definition = {
        PyModuleDef_HEAD_INIT, HALOGEN_QUOTE(HALIDE_PYTHON_EXTENSION_MODULE_NAME),
        nullptr, -1, nullptr, nullptr, nullptr, nullptr, nullptr};
    PyObject *module = halogen_python_start() == 0 ? PyModule_Create(&definition) : nullptr;
    for (halogen_function &function : halogen_functions) {
        if (module && halogen_add_function(module, function) != 0) Py_CLEAR(module);
    }
    return module;
}

#endif
