// What a library of compiled codelets tells Abele about itself. Both sides include this file.

#pragma once

#include <cstddef>

namespace abele::codelets {

/// The layout of every field that leads to elements outside its object.
template <class T>
struct Span {
  T* data;
  unsigned size;
};

struct FieldInfo {
  /// An InOut is an Output.
  enum class Role { State, Input, Output };

  Role role;
  /// The elements' abele::DataType by name, or null if no tensor has such elements.
  const char* type;
  /// A Vector, rather than a scalar.
  bool isVector;
  /// A Span of scalar or Vector edges.
  bool isList;
  /// The elements of a state field that holds its own: more than one in an array.
  std::size_t inlineCount;
  std::size_t alignment;
  const char* name;
  std::size_t offset;
};

struct ClassInfo {
  /// Null after the last class.
  const char* name;
  std::size_t size;
  std::size_t alignment;
  /// Runs the default member initialisers. May be null.
  void (*initialise)(void* object);
  /// Returns null, or why the vertex failed. Null if the class has no compute().
  const char* (*compute)(void* object);
  /// Up to the first without a name.
  const FieldInfo* fields;
};

/// Another way to write a template argument, such as an enumerator for its value.
struct Alias {
  /// Null after the last alias.
  const char* name;
  const char* meaning;
};

/// Source file i of a library exports one, as abeleCodelets<i>.
struct Table {
  const ClassInfo* classes;
  const Alias* aliases;
};

}  // namespace abele::codelets
