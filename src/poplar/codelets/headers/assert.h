// A failed assertion in a codelet ends the run with an error, and the process lives on.
// Like the standard header, this one may be included again with another NDEBUG.

#include_next <assert.h>

#if defined(__cplusplus) && !defined(NDEBUG)
#undef assert
#define ABELE_TEXT(x) #x
#define ABELE_LINE_TEXT(line) ABELE_TEXT(line)
#define assert(...)                                                          \
  (static_cast<bool>(__VA_ARGS__)                                            \
       ? void(0)                                                             \
       : throw ::abele::codelets::FailedAssertion{"assertion '" #__VA_ARGS__ \
                                                  "' failed on line " ABELE_LINE_TEXT(__LINE__)})
#endif
