// Every function here throws an Error that names the path and the system's cause.

#pragma once

#include <functional>
#include <iosfwd>
#include <string>
#include <string_view>

namespace abele {

/// For a call that has just set errno if it failed. The message goes "cannot `verb` 'path': ...".
void requireSuccess(bool succeeded, std::string_view verb, const std::string& path);

/// A binary stream, for a file too large to hold twice.
std::ifstream openFile(const std::string& path);
std::string readFile(const std::string& path);

/// Replaces a file in one step, with what `write` puts in the stream. If anything fails, the old
/// file stays as it was. Its permissions are kept, and a symbolic link to it is followed. A device
/// or a pipe, which cannot be replaced, is written directly.
void writeFileAtomically(const std::string& path, const std::function<void(std::ostream&)>& write);

/// Removes what writeFileAtomically has left beside `path` in processes that were killed. No other
/// process may be writing to that path.
void removeAbandonedWrites(const std::string& path);

/// Throws now if writeFileAtomically would be refused later. Changes nothing.
void requireWritable(const std::string& path);

}  // namespace abele
