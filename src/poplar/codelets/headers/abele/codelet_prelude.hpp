// Comes before every codelet file. It holds what the table that Abele appends to the file needs.

#pragma once

#include <new>
#include <poplar/Vertex.hpp>
#include <type_traits>

namespace abele::codelets {

/// Makes the compiler a part of the preprocessed text, by which codelets are cached.
inline constexpr char compilerVersion[] = __VERSION__;

struct FailedAssertion {
  const char* message;
};

template <class Qualified>
constexpr const char* dataTypeName() {
  using T = std::remove_cv_t<Qualified>;
  if constexpr (std::is_enum_v<T>) {
    return dataTypeName<std::underlying_type_t<T>>();
  } else if constexpr (std::is_same_v<T, bool>) {
    return "BOOL";
  } else if constexpr (std::is_same_v<T, half>) {
    return "FLOAT16";
  } else if constexpr (std::is_same_v<T, float>) {
    return "FLOAT";
  } else if constexpr (std::is_same_v<T, double>) {
    return "DOUBLE";
  } else if constexpr (std::is_integral_v<T>) {
    constexpr bool sign = std::is_signed_v<T>;
    switch (sizeof(T)) {
      case 1: return sign ? "INT8" : "UINT8";
      case 2: return sign ? "INT16" : "UINT16";
      case 4: return sign ? "INT32" : "UINT32";
      case 8: return sign ? "INT64" : "UINT64";
    }
  }
  return nullptr;
}

template <class T>
constexpr FieldInfo describeField(const char* name, std::size_t offset) {
  FieldInfo info{};
  if constexpr (std::is_base_of_v<AnyField, T>) {
    info = {T::role, dataTypeName<typename T::Element>(), T::isVector, T::isList, 0, T::alignment};
  } else {
    using Element = std::remove_all_extents_t<T>;
    constexpr std::size_t elementBytes = sizeof(Element);
    info = {FieldInfo::Role::State,   dataTypeName<Element>(), false, false,
            sizeof(T) / elementBytes, alignof(Element)};
  }
  info.name = name;
  info.offset = offset;
  return info;
}

template <class Call>
bool succeeds(const Call& call) {
  if constexpr (std::is_void_v<decltype(call())>) {
    call();
    return true;
  } else {
    return call();
  }
}

template <class T>
auto computeAll(T& vertex) -> decltype(void(vertex.compute()), bool()) {
  return succeeds([&] { return vertex.compute(); });
}

template <class T, class = std::enable_if_t<std::is_base_of_v<poplar::MultiVertex, T>>>
auto computeAll(T& vertex) -> decltype(void(vertex.compute(0U)), bool()) {
  for (unsigned worker = 0; worker < poplar::MultiVertex::numWorkers(); ++worker) {
    if (!succeeds([&] { return vertex.compute(worker); })) return false;
  }
  return true;
}

template <class T, class = void>
inline constexpr bool canCompute = false;
template <class T>
inline constexpr bool canCompute<T, decltype(void(computeAll(std::declval<T&>())))> = true;

template <class T, class = void>
inline constexpr bool canInitialise = false;
template <class T>
inline constexpr bool canInitialise<T, decltype(void(T{}))> = true;

/// A constructor of the user's is never run: on the IPU it need only be declared.
template <class T, bool DeclaresConstructor>
constexpr ClassInfo describeClass(const char* name, const FieldInfo* fields) {
  ClassInfo info{name, sizeof(T), alignof(T), nullptr, nullptr, fields};
  if constexpr (!DeclaresConstructor && canInitialise<T>) {
    info.initialise = [](void* object) { new (object) T{}; };
  }
  if constexpr (canCompute<T>) {
    static_assert(!std::is_polymorphic_v<T>, "a vertex cannot have virtual functions");
    static_assert(alignof(T) <= 64, "a vertex can be aligned to at most 64 bytes");
    info.compute = [](void* object) -> const char* {
      try {
        return computeAll(*static_cast<T*>(object)) ? nullptr : "compute() returned false";
      } catch (const FailedAssertion& failure) {
        return failure.message;
      }
    };
  }
  return info;
}

}  // namespace abele::codelets
