// Which of a program's operations read and write a tensor.
#pragma once

#include <vector>

#include "hal/program/program.h"

namespace saccade::hal::cuda {

/// Operations are known by their indices. The program must outlive this, and not change.
class Uses {
 public:
  explicit Uses(const Program& program);

  const std::vector<int>& readers_of_buffer(int buffer) const { return readers_[buffer]; }
  /// Whether no one but one writer and its readers sees what is in a buffer.
  bool is_private(int buffer) const;

  std::vector<int> readers_of(const View& view) const;
  /// Those that read what `operation` writes.
  std::vector<int> readers_after(int operation) const;
  /// For each operation, whether it reads what `operation` writes, at any remove.
  std::vector<bool> dependants_of(int operation) const;

  bool has_one_writer(const View& view) const;
  /// The one operation that reads what another writes to `view`; or -1.
  int sole_reader(const View& view) const;

 private:
  const Program& program_;
  std::vector<std::vector<int>> readers_, writers_;  ///< For each buffer.
};

}  // namespace saccade::hal::cuda
