/* Prints, from CPython's own headers, the offsets that a walk of its frames uses. */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#include <stddef.h>

#define SHOW(name, type, field) printf("%s: %zu,\n", name, offsetof(type, field))

#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

static void show_frames(void)
{
#if PY_MINOR_VERSION < 11
    SHOW("first_thread", PyInterpreterState, tstate_head);
    SHOW("current_frame", PyThreadState, frame);
    SHOW("previous", PyFrameObject, f_back);
    SHOW("code", PyFrameObject, f_code);
    SHOW("position", PyFrameObject, f_lasti);
#else
    SHOW("first_thread", PyInterpreterState, threads.head);
    SHOW("native_thread_id", PyThreadState, native_thread_id);
    SHOW("previous", _PyInterpreterFrame, previous);
    SHOW("instructions", PyCodeObject, co_code_adaptive);
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
    SHOW("current_frame", _PyCFrame, current_frame);
    SHOW("code", _PyInterpreterFrame, f_code);
    SHOW("position", _PyInterpreterFrame, prev_instr);
#elif PY_MINOR_VERSION >= 13
    SHOW("current_frame", PyThreadState, current_frame);
    SHOW("code", _PyInterpreterFrame, f_executable);
    SHOW("position", _PyInterpreterFrame, instr_ptr);
#endif
#if PY_MINOR_VERSION >= 12
    SHOW("status", PyThreadState, _status);
#else
    SHOW("holder", _PyRuntimeState, gilstate.tstate_current);
#endif
#if PY_MINOR_VERSION == 11
    SHOW("flag", _PyInterpreterFrame, is_entry);
#elif PY_MINOR_VERSION >= 12
    SHOW("flag", _PyInterpreterFrame, owner);
#endif
#if PY_MINOR_VERSION >= 10 && PY_MINOR_VERSION <= 12
    SHOW("cframe", PyThreadState, cframe);
#endif
}

int main(void)
{
    SHOW("first_interpreter", _PyRuntimeState, interpreters.head);
    SHOW("next_interpreter", PyInterpreterState, next);
    SHOW("next_thread", PyThreadState, next);
    SHOW("thread_id", PyThreadState, thread_id);
    show_frames();
    SHOW("first_line", PyCodeObject, co_firstlineno);
    SHOW("length", PyASCIIObject, length);
    SHOW("string_state", PyASCIIObject, state);
    SHOW("bytes_data", PyBytesObject, ob_sval);
    printf("ascii_data: %zu,\n", sizeof(PyASCIIObject));
    printf("wide_data: %zu,\n", sizeof(PyCompactUnicodeObject));
    return 0;
}
