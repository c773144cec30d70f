// Two views are compared only where both can see. So a piece that a seam has cut off still matches the whole
// object, or the next piece, while two neighbours in a crowd stay two.
#include "runtime/tiling/merge.h"

#include <algorithm>
#include <iterator>
#include <tuple>

#include "runtime/engine/box_geometry.h"
#include "runtime/engine/instances.h"
#include "runtime/tiling/join.h"

namespace saccade::tiling {
namespace {

using engine::Extras;

constexpr float kSameObject = 0.5F;  ///< An IoU.
/// A far object often gets a second, weaker box round its upper part, which has this much of itself in the
/// first.
constexpr float kNested = 0.95F;
/// A cut box is only a part of a larger one of its class that has this much of it, and at least this share of
/// its score.
constexpr float kPartInside = 0.8F, kPartScore = 0.5F;
/// A box this far from a tile's seams, as a share of the tile's side, would have been whole there.
constexpr float kClearance = 0.02F;

/// A box as one region saw it.
struct Piece {
  Detection box;
  std::size_t view = 0;
  std::size_t position = 0;  ///< Among all the views' detections.
  bool cut = false;
};

/// The pieces of one object. Unless the first is cut, it stands for them all.
struct Object {
  Detection box;
  std::vector<Piece> pieces;

  bool cut() const { return pieces.front().cut; }
  bool seen_by(std::size_t view) const {
    return std::any_of(pieces.begin(), pieces.end(), [&](const Piece& piece) { return piece.view == view; });
  }
  void add(const Piece& piece) {
    if (cut()) box = engine::enclosure(box, piece.box);
    box.score = std::max(box.score, piece.box.score);
    pieces.push_back(piece);
  }
};

class Merger {
 public:
  explicit Merger(const std::vector<hal::Region>& regions) {
    std::transform(regions.begin(), regions.end(), std::back_inserter(views_), engine::box_of);
  }

  /// The sides of a view beyond which another goes on. The edge of the region of interest is no seam.
  int seams_of(std::size_t index) const {
    const Detection &view = views_[index], &all = views_.back();
    return (view.x1 > all.x1 ? Extras::left : 0) | (view.y1 > all.y1 ? Extras::top : 0) |
           (view.x2 < all.x2 ? Extras::right : 0) | (view.y2 < all.y2 ? Extras::bottom : 0);
  }

  /// The view of the whole has too few pixels of a small object to box it well, and it is the tiles' to find.
  bool is_left_to_tiles(const Piece& piece) const {
    const Detection &box = piece.box, &tile = views_.front();
    return piece.view + 1 == views_.size() && 2 * (box.x2 - box.x1) < tile.x2 - tile.x1 &&
           2 * (box.y2 - box.y1) < tile.y2 - tile.y1;
  }

  /// Whole boxes must come before cut ones, and otherwise the better first.
  void add(const Piece& piece) {
    Object* best = nullptr;
    float best_agreement = kSameObject;
    for (Object& object : objects_) {
      const float agreement = agreement_of(object, piece);
      if (agreement <= best_agreement) continue;
      best = &object;
      best_agreement = agreement;
    }
    if (best == nullptr) return objects_.push_back({piece.box, {piece}});
    if (best->cut()) bridge(*best, piece);
    best->add(piece);
  }

  /// By falling score.
  std::vector<Object> objects() const {
    std::vector<Object> kept;
    std::copy_if(objects_.begin(), objects_.end(), std::back_inserter(kept), [&](const Object& object) {
      return !object.pieces.empty() && (!object.cut() || !(is_refuted(object) || is_part(object)));
    });
    std::stable_sort(kept.begin(), kept.end(),
                     [](const Object& a, const Object& b) { return a.box.score > b.box.score; });
    return kept;
  }

 private:
  float agreement_of(const Piece& a, const Piece& b) const {
    return iou_of(engine::clipped(a.box, views_[b.view]),
                  a.cut ? engine::clipped(b.box, views_[a.view]) : b.box);
  }

  float agreement_of(const Object& object, const Piece& piece) const {
    if (object.box.class_id != piece.box.class_id || object.pieces.empty()) return 0;
    // Two boxes of one view have passed its NMS, and are two objects unless one is nested in the other.
    if (object.seen_by(piece.view) && engine::share_inside(piece.box, object.box) < kNested) return 0;
    if (!object.cut()) return agreement_of(object.pieces.front(), piece);
    float best = 0;
    for (const Piece& other : object.pieces) best = std::max(best, agreement_of(other, piece));
    return best;
  }

  /// The middle of a long object may come after both its ends, which are then found to be one.
  void bridge(Object& object, const Piece& piece) {
    const auto shares_a_view = [&](const Piece& other) { return object.seen_by(other.view); };
    for (Object& other : objects_) {
      if (agreement_of(other, piece) <= kSameObject || !other.cut() ||
          std::any_of(other.pieces.begin(), other.pieces.end(), shares_a_view))
        continue;
      for (const Piece& moved : other.pieces) object.add(moved);
      other.pieces.clear();
    }
  }

  /// Another tile shows all of the box and what lies beyond the seam, and found no such object there.
  bool is_refuted(const Object& object) const {
    const Detection& box = object.box;
    for (std::size_t index = 0; index + 1 < views_.size(); ++index) {
      const Detection& view = views_[index];
      const float clearance = kClearance * std::max(view.x2 - view.x1, view.y2 - view.y1);
      const auto needed = [&](int side) { return (seams_of(index) & side) != 0 ? clearance : 0; };
      if (box.x1 - view.x1 >= needed(Extras::left) && box.y1 - view.y1 >= needed(Extras::top) &&
          view.x2 - box.x2 >= needed(Extras::right) && view.y2 - box.y2 >= needed(Extras::bottom) &&
          !object.seen_by(index))
        return true;
    }
    return false;
  }

  /// A tile that sees only some of a large object may box less than it sees, or take it for something else.
  bool is_part(const Object& object) const {
    return std::any_of(objects_.begin(), objects_.end(), [&](const Object& other) {
      if (other.pieces.empty() || area_of(other.box) <= area_of(object.box)) return false;
      if (other.box.class_id == object.box.class_id)
        return other.box.score > kPartScore * object.box.score &&
               engine::share_inside(object.box, other.box) > kPartInside;
      return !other.cut() && other.box.score > object.box.score &&
             agreement_of(other.pieces.front(), object.pieces.front()) > kPartInside;
    });
  }

  Detections views_;
  std::vector<Object> objects_;  ///< One that was joined to another is left with no pieces.
};

}  // namespace

engine::Result merge(const std::vector<hal::Region>& regions, std::vector<engine::Result> results) {
  for (engine::Result& result : results)
    if (results.size() == 1 || result.status != engine::Status::ok) return std::move(result);

  Merger merger(regions);
  engine::Result merged;
  std::vector<Piece> pieces;
  for (std::size_t view = 0; view < results.size(); ++view) {
    engine::Result& result = results[view];
    for (std::size_t i = 0; i < result.detections.size(); ++i)
      pieces.push_back({result.detections[i], view, pieces.size(),
                        (result.extras.cut_sides[i] & merger.seams_of(view)) != 0});
    merged.truncated |= result.truncated;
    engine::append(merged, engine::instances_of(std::move(result)));
  }
  std::stable_sort(pieces.begin(), pieces.end(), [](const Piece& a, const Piece& b) {
    return std::tie(a.cut, b.box.score) < std::tie(b.cut, a.box.score);
  });
  for (const Piece& piece : pieces)
    if (!merger.is_left_to_tiles(piece)) merger.add(piece);

  std::vector<std::size_t> kept;
  for (const Object& object : merger.objects()) {
    const std::size_t position = kept.emplace_back(object.pieces.front().position);
    for (std::size_t i = 1; object.cut() && i < object.pieces.size(); ++i)
      join(merged, position, object.pieces[i].position);
    merged.detections[position] = object.box;
  }
  engine::keep(merged, kept);
  return merged;
}

engine::Result detect(engine::Engine& detector, const Frame& picture, const Layout& layout) {
  const std::vector<hal::Region> regions = regions_of(
      layout, {picture.upright_width(), picture.upright_height()}, engine::input_size_of(detector.model()));
  std::vector<engine::Result> results;
  while (results.size() < regions.size()) {
    std::vector<engine::Input> inputs;
    const std::size_t end = std::min(regions.size(), results.size() + detector.batch());
    for (std::size_t i = results.size(); i < end; ++i) inputs.push_back({{picture, regions[i]}});
    detector.submit(inputs);
    for (engine::Result& result : detector.collect()) results.push_back(std::move(result));
  }
  return merge(regions, std::move(results));
}

}  // namespace saccade::tiling
