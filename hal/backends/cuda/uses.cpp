#include "hal/backends/cuda/uses.h"

#include <algorithm>

#include "hal/lower/overlap.h"

namespace saccade::hal::cuda {

Uses::Uses(const Program& program)
    : program_(program), readers_(program.buffers.size()), writers_(program.buffers.size()) {
  for (int i = 0; i < static_cast<int>(program.operations.size()); ++i) {
    for (const View* view : inputs_of(program.operations[i])) readers_[view->buffer].push_back(i);
    for (const View* view : outputs_of(program.operations[i])) writers_[view->buffer].push_back(i);
  }
}

bool Uses::is_private(int buffer) const {
  return !program_.buffers[buffer].external && writers_[buffer].size() == 1;
}

std::vector<int> Uses::readers_of(const View& view) const {
  std::vector<int> found;
  for (const int index : readers_[view.buffer])
    if (lower::touches(inputs_of(program_.operations[index]), view)) found.push_back(index);
  return found;
}

std::vector<int> Uses::readers_after(int operation) const {
  std::vector<int> found;
  for (const View* output : outputs_of(program_.operations[operation]))
    for (const int reader : readers_of(*output)) found.push_back(reader);
  return found;
}

std::vector<bool> Uses::dependants_of(int operation) const {
  std::vector<bool> found(program_.operations.size());
  for (std::vector<int> open{operation}; !open.empty();) {
    const std::vector<int> readers = readers_after(open.back());
    open.pop_back();
    for (const int reader : readers) {
      if (!found[reader]) open.push_back(reader);
      found[reader] = true;
    }
  }
  return found;
}

bool Uses::has_one_writer(const View& view) const {
  const std::vector<int>& writers = writers_[view.buffer];
  return std::count_if(writers.begin(), writers.end(), [&](int index) {
           return lower::touches(outputs_of(program_.operations[index]), view);
         }) == 1;
}

int Uses::sole_reader(const View& view) const {
  if (program_.buffers[view.buffer].external || !has_one_writer(view)) return -1;
  const std::vector<int> readers = readers_of(view);
  return readers.size() == 1 ? readers[0] : -1;
}

}  // namespace saccade::hal::cuda
