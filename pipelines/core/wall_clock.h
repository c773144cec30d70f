// The wall clock, which is only a label.
#pragma once

#include <chrono>

namespace saccade {

/// The start of 2020, since the epoch. An earlier time comes from a board whose clock has yet to be set, so
/// it says nothing of a thing's age.
constexpr std::chrono::seconds kClockIsSet{1'577'836'800};

}  // namespace saccade
