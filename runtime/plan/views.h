// Slices, transposes, broadcasts and reshapes as arithmetic on strides. Nothing here moves a number.
#pragma once

#include <optional>
#include <vector>

#include "runtime/graph/graph.h"

namespace saccade::plan::views {

/// Row-major, and in no buffer yet. A scalar gets one dim.
hal::View dense(const Shape& dims, hal::Type type = hal::Type::f32);

/// `like`'s dims and encoding, with the channels of a pixel adjacent and pixels `pixel_stride` apart.
hal::View channels_last(hal::View like, std::int64_t pixel_stride);

/// Whether it has a scale for each index of axis 1, which must then stay axis 1.
bool has_channel_scales(const hal::View& view);

/// Whether the two are the same bytes, read in the same way.
bool identical(const hal::View& a, const hal::View& b);

hal::View narrow(hal::View view, int axis, const Span& span);
hal::View slice(hal::View view, const op::Slice& slice);

/// These three are empty where strides cannot say it, or the scales cannot follow.
std::optional<hal::View> transpose(const hal::View& view, const std::vector<int>& order);
std::optional<hal::View> broadcast(const hal::View& view, const Shape& dims);
std::optional<hal::View> reshape(const hal::View& view, const Shape& dims);

}  // namespace saccade::plan::views
