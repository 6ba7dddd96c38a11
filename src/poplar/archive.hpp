// Values as bytes, for the very same build of Abele to read again. A struct is stored field by
// field with no list of its fields to keep up, so a new field or operation needs nothing here.

#pragma once

#include <array>
#include <cstddef>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "abele/array.hpp"
#include "core/error.hpp"

namespace abele {

/// Writes values or reads them, so that one `transfer` for each type serves both ways.
class Archive {
 public:
  /// For writing, which changes no value.
  Archive() = default;
  /// For reading. The caller has checked that an Archive wrote these bytes.
  explicit Archive(std::string bytes) : bytes_(std::move(bytes)), isReading_(true) {}

  bool isReading() const { return isReading_; }
  const std::string& bytes() const { return bytes_; }

  template <class... Values>
  void operator()(Values&... values) {
    (transfer(*this, values), ...);
  }

  /// Writes `value` and returns it, or returns what was written.
  template <class T>
  T passed(T value) {
    (*this)(value);
    return value;
  }

  void raw(void* data, std::size_t size) {
    if (size == 0) return;
    if (isReading_) {
      expect(size <= bytes_.size() - next_, "no more to read than was written");
      std::memcpy(data, &bytes_[std::exchange(next_, next_ + size)], size);
    } else {
      bytes_.append(static_cast<const char*>(data), size);
    }
  }

  /// Stores each object once, however many pointers share it. `first(pointer)` transfers it.
  template <class T, class First>
  void shared(std::shared_ptr<const T>& pointer, const First& first) {
    const std::size_t index =
        passed(isReading_ ? 0 : indices_.try_emplace(pointer.get(), objects_.size()).first->second);
    if (index < objects_.size()) {
      if (isReading_) pointer = std::static_pointer_cast<const T>(objects_[index]);
      return;
    }
    objects_.emplace_back();
    first(pointer);
    objects_[index] = pointer;
  }

 private:
  std::string bytes_;
  bool isReading_ = false;
  std::size_t next_ = 0;
  std::vector<std::shared_ptr<const void>> objects_;
  std::map<const void*, std::size_t> indices_;
};

template <class T>
concept Scalar = std::is_arithmetic_v<T> || std::is_enum_v<T>;

template <Scalar T>
void transfer(Archive& archive, T& value) {
  archive.raw(&value, sizeof value);
}

inline void transfer(Archive& archive, std::string& text) {
  text.resize(archive.passed(text.size()));
  archive.raw(text.data(), text.size());
}

inline void transfer(Archive& archive, Array& array) {
  const DataType type = archive.passed(array.type());
  if (type == DataType::UNDEFINED) return;
  Shape shape = archive.passed(array.shape());
  if (archive.isReading()) array = Array(type, std::move(shape));
  archive.raw(array.bytes(), array.byteSize());
}

template <class T>
void transfer(Archive& archive, std::vector<T>& values) {
  values.resize(archive.passed(values.size()));
  for (T& value : values) archive(value);
}

template <class T, std::size_t Size>
void transfer(Archive& archive, std::array<T, Size>& values) {
  for (T& value : values) archive(value);
}

template <class First, class Second>
void transfer(Archive& archive, std::pair<First, Second>& pair) {
  archive(pair.first, pair.second);
}

template <class T>
void transfer(Archive& archive, std::set<T>& values) {
  const auto list = archive.passed(std::vector<T>(values.begin(), values.end()));
  if (archive.isReading()) values.insert(list.begin(), list.end());
}

template <class Key, class T>
void transfer(Archive& archive, std::map<Key, T>& table) {
  const auto list = archive.passed(std::vector<std::pair<Key, T>>(table.begin(), table.end()));
  if (archive.isReading()) table.insert(list.begin(), list.end());
}

template <class T>
void transfer(Archive& archive, std::optional<T>& value) {
  if (archive.passed(value.has_value())) archive(value ? *value : value.emplace());
}

template <std::size_t Index = 0, class... Kinds>
void transferAlternative(Archive& archive, std::variant<Kinds...>& value, std::size_t index) {
  if (index == Index) {
    archive(value.index() == Index ? std::get<Index>(value) : value.template emplace<Index>());
  } else if constexpr (Index + 1 < sizeof...(Kinds)) {
    transferAlternative<Index + 1>(archive, value, index);
  }
}

template <class... Kinds>
void transfer(Archive& archive, std::variant<Kinds...>& value) {
  transferAlternative(archive, value, archive.passed(value.index()));
}

struct AnyField {
  template <class T>
  operator T() const;
};

/// The most values that can stand between T's braces.
template <class T, class... Fields>
constexpr std::size_t fieldCount() {
  if constexpr (requires { T{Fields{}..., AnyField{}}; }) {
    return fieldCount<T, Fields..., AnyField>();
  } else {
    return sizeof...(Fields);
  }
}

/// A field that is a pointer or a class does not compile, until it has a `transfer` of its own.
template <class T>
  requires std::is_aggregate_v<T>
void transfer([[maybe_unused]] Archive& archive, [[maybe_unused]] T& value) {
  constexpr std::size_t count = fieldCount<T>();
  static_assert(count <= 12 && (count > 0 || std::is_empty_v<T>));
#define ABELE_FIELDS(number, ...)    \
  if constexpr (count == (number)) { \
    auto& [__VA_ARGS__] = value;     \
    archive(__VA_ARGS__);            \
  }
  ABELE_FIELDS(1, a)
  ABELE_FIELDS(2, a, b)
  ABELE_FIELDS(3, a, b, c)
  ABELE_FIELDS(4, a, b, c, d)
  ABELE_FIELDS(5, a, b, c, d, e)
  ABELE_FIELDS(6, a, b, c, d, e, f)
  ABELE_FIELDS(7, a, b, c, d, e, f, g)
  ABELE_FIELDS(8, a, b, c, d, e, f, g, h)
  ABELE_FIELDS(9, a, b, c, d, e, f, g, h, i)
  ABELE_FIELDS(10, a, b, c, d, e, f, g, h, i, j)
  ABELE_FIELDS(11, a, b, c, d, e, f, g, h, i, j, k)
  ABELE_FIELDS(12, a, b, c, d, e, f, g, h, i, j, k, l)
#undef ABELE_FIELDS
}

}  // namespace abele
