// Lets a list of a struct's members fail to compile when the struct gains one.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

namespace saccade {
namespace aggregate_detail {

template <std::size_t>
struct AnyMember {
  template <class Member>
  operator Member() const;
};

template <class Struct, class Indices, class = void>
struct TakesInitialisers : std::false_type {};

template <class Struct, std::size_t... Index>
struct TakesInitialisers<Struct, std::index_sequence<Index...>,
                         std::void_t<decltype(Struct{AnyMember<Index>{}...})>> : std::true_type {};

}  // namespace aggregate_detail

/// Whether an aggregate has exactly `Count` members. None may be a C array.
template <class Struct, std::size_t Count>
constexpr bool kHasMembers =
    aggregate_detail::TakesInitialisers<Struct, std::make_index_sequence<Count>>::value &&
    !aggregate_detail::TakesInitialisers<Struct, std::make_index_sequence<Count + 1>>::value;

}  // namespace saccade
