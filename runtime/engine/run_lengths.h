// COCO's form of a mask: runs down the columns of the whole picture.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "saccade/detector.h"

namespace saccade::engine {

/// The places, as x * height + y and rising, at which a mask starts and stops in turn. Their count is even.
using MaskEdges = std::vector<std::int64_t>;

/// Sorts places at which a mask changes. Two at one place cancel.
MaskEdges to_edges(std::vector<std::int64_t> changes);

MaskEdges edges_of(const InstanceMask& mask, int frame_height);

/// From the lengths of the runs outside and inside in turn. None where they do not add up to `pixels`.
std::optional<MaskEdges> edges_of_runs(const std::vector<std::int64_t>& lengths, std::int64_t pixels);

/// The lengths as COCO's compressed text, and back. None for text that is not of that form.
std::string compress_runs(const MaskEdges& edges, std::int64_t pixels);
std::optional<std::vector<std::int64_t>> expand_runs(std::string_view text);

}  // namespace saccade::engine
