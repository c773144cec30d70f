// Each value's type, and the images that share a buffer so that concats and splits cost nothing.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/graph/graph.h"
#include "runtime/plan/plan.h"

namespace saccade::plan {

/// Whether an operation only picks or renumbers its input, so that its output can be a view.
bool is_view_op(const Op& op);

class Storage {
 public:
  /// A block is a run of channels. The images in it have one type and one size.
  struct Place {
    int block = -1;  ///< -1 for a value that is not an image in a block.
    std::int64_t channel = 0;
  };

  /// `graph` must outlive this. `head` lists the values that `Detect` reads.
  Storage(const Graph& graph, const std::vector<ValueId>& head, const PlanOptions& options);

  /// The value's dims, type and scales, row-major and in no buffer.
  hal::View encoding(ValueId value) const;
  /// The type to hold it in on the way to its own.
  hal::Type float_type(ValueId value) const;
  /// Whether it is best laid out with its channels last.
  bool is_image(ValueId value) const { return is_image_[value]; }

  Place place(ValueId value) const;
  std::int64_t block_channels(int block) const { return blocks_[block].end - blocks_[block].begin; }

  /// The numbers that a concat along channels has to copy, because its parts lie elsewhere.
  std::int64_t copied(const Node& concat) const;

 private:
  struct Block {
    std::int64_t begin, end;
    std::vector<ValueId> members;
  };

  void choose_types(const std::vector<ValueId>& head);
  void find_images();
  void make_blocks();
  void join_concats();
  void join(const Node& concat, std::size_t part);
  void merge(int from, int into, std::int64_t shift);
  std::vector<std::int64_t> slots_of(const Node& concat) const;
  bool fits_slot(ValueId part, ValueId whole, std::int64_t channel) const;

  const Graph& graph_;
  PlanOptions options_;
  std::vector<hal::Type> types_;
  std::vector<bool> needs_fp32_, is_image_;
  std::vector<Place> places_;
  std::vector<Block> blocks_;
};

/// Whether `node` joins images along their channels.
bool is_channel_concat(const Graph& graph, const Node& node);

}  // namespace saccade::plan
