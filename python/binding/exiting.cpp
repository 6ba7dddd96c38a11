// Once Python has begun to exit, a thread that asks it for the GIL sleeps until the process ends.
//
// Python 3.14 does that itself for its own threads. Earlier ones end such a thread by unwinding its
// stack, which aborts in a destructor, and frees objects without the GIL elsewhere. The GIL may be
// asked for deep in pybind11 or in a user's callback, so the linker's --wrap puts these two
// functions in the way of the whole module.

#include <Python.h>
#include <unistd.h>
#include <unwind.h>

#include <cstdint>

namespace {

[[noreturn]] void sleepForGood() {
  for (;;) ::pause();
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

_Unwind_Reason_Code __real___gxx_personality_v0(int, _Unwind_Action, std::uint64_t,
                                                _Unwind_Exception*, _Unwind_Context*);
PyGILState_STATE __real_PyGILState_Ensure();

/// The unwinder calls this for each frame, before it destroys anything there.
_Unwind_Reason_Code __wrap___gxx_personality_v0(int version, _Unwind_Action actions,
                                                std::uint64_t kind, _Unwind_Exception* exception,
                                                _Unwind_Context* frame) {
  if ((actions & _UA_FORCE_UNWIND) != 0) sleepForGood();
  return __real___gxx_personality_v0(version, actions, kind, exception, frame);
}

/// A thread that Python does not know, or no longer knows, would join an interpreter that is gone.
PyGILState_STATE __wrap_PyGILState_Ensure() {
  if (Py_IsInitialized() == 0 && PyGILState_GetThisThreadState() == nullptr) sleepForGood();
  return __real_PyGILState_Ensure();
}
}
// NOLINTEND(bugprone-reserved-identifier)
