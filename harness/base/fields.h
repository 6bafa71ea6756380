#pragma once

#include <algorithm>
#include <boost/describe/class.hpp>
#include <boost/describe/members.hpp>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <ranges>
#include <string>

#include "harness/base/enum_names.h"
#include "harness/base/json.h"
#include "ir/dtype.h"
#include "ir/error.h"

// Between structs and JSON. A struct lists its fields once, for both directions, in a function
// `ListFields(Fields&, T&)`; or with BOOST_DESCRIBE_STRUCT, if they are just members by their
// names.
namespace difftest::harness {

template <typename T>
concept IsVector = std::is_same_v<T, std::vector<typename T::value_type>>;

class Fields {
 public:
  bool is_reading() const { return source_ != nullptr; }

  // One that is missing or null is left as it is.
  template <typename T>
  void operator()(std::string_view name, T& value) {
    if (!is_reading()) return Derived(name, value);
    if (const Json* field = Find(name)) Read(*field, value);
  }

  // An empty text is written as null.
  void OrNull(std::string_view name, std::string& text) {
    is_reading() || !text.empty() ? (*this)(name, text) : Derived(name, Json());
  }

  // Follows from the others, so it is written and never read.
  template <typename T>
  void Derived(std::string_view name, T&& value) {
    if (!is_reading()) object_[name] = Write(value);
  }

  // An object of the fields that `list` names; or null, unless it `is_present`.
  void Group(std::string_view name, bool is_present, const std::function<void(Fields&)>& list) {
    Fields inner(Find(name));
    if (is_reading() ? inner.is_reading() : is_present) list(inner);
    if (!is_reading()) object_[name] = std::move(inner.object_);
  }

  template <typename T>
  static Json Write(T& value) {
    using Plain = std::remove_const_t<T>;
    if constexpr (std::is_same_v<Plain, double>) {
      return Number(value);
    } else if constexpr (std::is_enum_v<Plain>) {
      return Name(value);
    } else if constexpr (requires(Fields fields) { ListFields(fields, value); }) {
      Fields fields(nullptr);
      ListFields(fields, value);
      return std::move(fields.object_);
    } else if constexpr (requires { value.has_value(); }) {
      return value ? Write(*value) : Json();
    } else if constexpr (IsVector<Plain>) {
      Json list = Json::array();
      for (auto& item : value) list.push_back(Write(item));
      return list;
    } else {
      return value;
    }
  }

  template <typename T>
  static void Read(const Json& json, T& value) {
    if constexpr (std::is_same_v<T, double>) {
      value = NumberOf(json);
    } else if constexpr (std::is_same_v<T, DType>) {
      const std::optional<DType> dtype = FindDType(Text(json));
      if (!dtype) throw InputError("there is no dtype " + Text(json));
      value = *dtype;
    } else if constexpr (std::is_enum_v<T>) {
      const auto& names = NamesOfValues(value);
      const auto found = std::ranges::find(names, Text(json));
      if (found == names.end()) throw InputError("a field is damaged: " + Compact(json));
      value = static_cast<T>(found - names.begin());
    } else if constexpr (requires(Fields fields) { ListFields(fields, value); }) {
      Fields fields(&json);
      ListFields(fields, value);
    } else if constexpr (requires { value.has_value(); }) {
      if (!json.is_null()) Read(json, value.emplace(typename T::value_type()));
    } else if constexpr (IsVector<T>) {
      value.clear();
      for (const Json& item : json) Read(item, value.emplace_back());
    } else {
      json.get_to(value);
    }
  }

 private:
  explicit Fields(const Json* source) : source_(source) {}

  const Json* Find(std::string_view name) const {
    if (!is_reading() || !source_->contains(name) || source_->at(name).is_null()) return nullptr;
    return &source_->at(name);
  }

  const Json* source_;
  Json object_;
};

template <typename T>
  requires boost::describe::has_describe_members<T>::value
void ListFields(Fields& fields, T& value) {
  boost::mp11::mp_for_each<boost::describe::describe_members<T, boost::describe::mod_public>>(
      [&](auto member) { fields(member.name, value.*member.pointer); });
}

template <typename T>
Json ToJson(T value) {
  return Fields::Write(value);
}

// Throws if a field is of another type.
template <typename T>
T FromJson(const Json& json) {
  T value = {};
  Fields::Read(json, value);
  return value;
}

}  // namespace difftest::harness
