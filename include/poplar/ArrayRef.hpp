#pragma once

#include <array>
#include <cstddef>
#include <initializer_list>
#include <vector>

namespace poplar {

/// A read-only view of consecutive values, for passing as an argument. It owns nothing.
template <class T>
class ArrayRef {
 public:
  using value_type = T;
  using iterator = const T*;
  using const_iterator = const T*;

  constexpr ArrayRef() = default;
  constexpr ArrayRef(const T* data, std::size_t size) : data_(data), size_(size) {}
  constexpr ArrayRef(const std::initializer_list<T>& list) : ArrayRef(list.begin(), list.size()) {}
  template <class Allocator>
  ArrayRef(const std::vector<T, Allocator>& values) : ArrayRef(values.data(), values.size()) {}
  template <std::size_t N>
  constexpr ArrayRef(const std::array<T, N>& values) : ArrayRef(values.data(), N) {}
  template <std::size_t N>
  constexpr ArrayRef(const T (&values)[N]) : ArrayRef(values, N) {}

  constexpr const T* data() const { return data_; }
  constexpr std::size_t size() const { return size_; }
  constexpr bool empty() const { return size_ == 0; }
  constexpr const T* begin() const { return data_; }
  constexpr const T* end() const { return data_ + size_; }
  constexpr const T& front() const { return data_[0]; }
  constexpr const T& back() const { return data_[size_ - 1]; }
  constexpr const T& operator[](std::size_t index) const { return data_[index]; }

  std::vector<T> cloneAsVector() const { return std::vector<T>(begin(), end()); }

 private:
  const T* data_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace poplar
