#pragma once

#include <abele/codelet_table.hpp>
#include <cstddef>
#include <poplar/VectorLayout.hpp>
#include <type_traits>

namespace abele::codelets {

struct AnyField {};

/// What describeField reads.
template <class T, FieldInfo::Role Role, bool IsVector, bool IsList, std::size_t Alignment>
struct Field : AnyField {
  static_assert(Alignment <= 64, "a field's elements can be aligned to at most 64 bytes");

  using Element = T;
  static constexpr FieldInfo::Role role = Role;
  static constexpr bool isVector = IsVector;
  static constexpr bool isList = IsList;
  static constexpr std::size_t alignment = Alignment > alignof(T) ? Alignment : alignof(T);
};

template <class T>
class Range {
 public:
  using value_type = std::remove_cv_t<T>;
  using iterator = T*;
  using const_iterator = const T*;

  T& operator[](std::size_t index) const { return span_.data[index]; }
  T* data() const { return span_.data; }
  T* begin() const { return span_.data; }
  T* end() const { return span_.data + span_.size; }
  /// It has 32 bits, as the IPU's size_t does.
  unsigned size() const { return span_.size; }
  bool empty() const { return span_.size == 0; }

 private:
  Span<T> span_;
};

template <class T, std::size_t Alignment, bool = std::is_base_of_v<AnyField, T>>
struct VectorField : Field<T, FieldInfo::Role::State, true, false, Alignment> {};

template <class T, std::size_t Alignment>
struct VectorField<T, Alignment, true>
    : Field<typename T::Element, T::role, T::isVector, true, T::alignment> {
  static_assert(T::role != FieldInfo::Role::State && !T::isList,
                "a Vector holds numbers, or an Input, Output or InOut of a number or a Vector");
};

}  // namespace abele::codelets

namespace poplar {

/// Inside an Input, Output or InOut, a tensor's elements, side by side. Around one, a list of them.
/// Around a number, state that Graph::setInitialValue sets.
template <class T, VectorLayout = VectorLayout::SPAN, unsigned Alignment = 1,
          bool Interleaved = false>
class Vector : public abele::codelets::VectorField<T, Alignment>,
               public abele::codelets::Range<T> {};

/// Inside an Input, Output or InOut, a list of Vectors.
template <class T, VectorListLayout = VectorListLayout::DELTANELEMENTS, unsigned Alignment = 1,
          bool Interleaved = false>
class VectorList;

}  // namespace poplar

namespace abele::codelets {

template <class T, FieldInfo::Role Role>
using Accessed = std::conditional_t<Role == FieldInfo::Role::Input, const T, T>;

/// One element of a tensor. It acts as a reference and as a pointer.
template <class T, FieldInfo::Role Role>
class Edge : public Field<T, Role, false, false, 1> {
  using Value = Accessed<T, Role>;

 public:
  Edge() = default;
  Edge(const Edge&) = default;

  operator Value&() const { return *span_.data; }
  Value& operator*() const { return *span_.data; }
  Value* operator->() const { return span_.data; }
  Value* operator&() const { return span_.data; }

  Value& operator=(const Edge& other) const { return **this = *other; }
  Value& operator++() const { return ++**this; }
  Value& operator--() const { return --**this; }
  T operator++(int) const { return (**this)++; }
  T operator--(int) const { return (**this)--; }

#define ABELE_ASSIGNMENT(op)                 \
  template <class U>                         \
  Value& operator op(const U& value) const { \
    return **this op value;                  \
  }
  ABELE_ASSIGNMENT(=)
  ABELE_ASSIGNMENT(+=)
  ABELE_ASSIGNMENT(-=)
  ABELE_ASSIGNMENT(*=)
  ABELE_ASSIGNMENT(/=)
  ABELE_ASSIGNMENT(%=)
  ABELE_ASSIGNMENT(&=)
  ABELE_ASSIGNMENT(|=)
  ABELE_ASSIGNMENT(^=)
  ABELE_ASSIGNMENT(<<=)
  ABELE_ASSIGNMENT(>>=)
#undef ABELE_ASSIGNMENT

 private:
  Span<Value> span_;
};

template <class T, poplar::VectorLayout Layout, unsigned Alignment, bool Interleaved,
          FieldInfo::Role Role>
class Edge<poplar::Vector<T, Layout, Alignment, Interleaved>, Role>
    : public Field<T, Role, true, false, Alignment>, public Range<Accessed<T, Role>> {};

template <class T, poplar::VectorListLayout Layout, unsigned Alignment, bool Interleaved,
          FieldInfo::Role Role>
class Edge<poplar::VectorList<T, Layout, Alignment, Interleaved>, Role>
    : public Field<T, Role, true, true, Alignment>, public Range<Range<Accessed<T, Role>>> {};

}  // namespace abele::codelets

namespace poplar {

/// Holds the values from before the compute set, even if a vertex of the set writes them.
template <class T>
class Input : public abele::codelets::Edge<T, abele::codelets::FieldInfo::Role::Input> {};

/// Elements that the vertex does not write keep their values.
template <class T>
class Output : public abele::codelets::Edge<T, abele::codelets::FieldInfo::Role::Output> {
 public:
  using Output::Edge::operator=;
};

template <class T>
class InOut : public abele::codelets::Edge<T, abele::codelets::FieldInfo::Role::Output> {
 public:
  using InOut::Edge::operator=;
};

}  // namespace poplar
