// Hands a model's finished frames on, in order for each camera, and resumes those that wait for other models.
#pragma once

#include <map>

#include "pipelines/batching/batcher.h"

namespace saccade::batching {

/// For the model's thread, which it never blocks: one camera's wait holds up no other.
class Dispatcher {
 public:
  using OnResult = std::function<Sequel(FrameResult&&)>;

  /// It interrupts `batcher` whenever there may be something for `advance` to do.
  Dispatcher(Batcher& batcher, OnResult on_result) : batcher_(batcher), on_result_(std::move(on_result)) {}

  void add(Batcher::ItemPtr item);
  /// Resumes each frame whose wait is over, and goes on to those behind it.
  void advance();
  /// When a live frame's wait will be over, come what may.
  std::optional<Batcher::Time> deadline() const;
  bool idle() const { return lines_.empty(); }
  /// Gives every frame back as lost.
  void abandon();

 private:
  /// One camera's frames. Only the first can have a sequel.
  struct Line {
    std::deque<Batcher::ItemPtr> items;
    Sequel sequel;
    std::optional<Batcher::Time> deadline;  ///< A file has none.
  };

  void advance(Line& line);
  bool must_wait(const Line& line) const;
  static std::function<void()> end_wait(Line& line);

  Batcher& batcher_;
  const OnResult on_result_;
  std::map<const Batcher::Lane*, Line> lines_;
};

}  // namespace saccade::batching
