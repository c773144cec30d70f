// A client's socket, and the head of its one request.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "base/descriptor.h"

namespace saccade::http {

class Connection {
 public:
  enum class Head { partial, whole, failed };

  /// `peer` does not block.
  explicit Connection(Descriptor peer);

  /// Takes some of what has arrived. A head that is too large is refused.
  Head receive();
  bool overdue() const { return std::chrono::steady_clock::now() > deadline_; }

  /// These two are for a head that is whole. The line comes with its end.
  std::string first_line() const { return head_.substr(0, head_.find('\n') + 1); }
  /// The first value of the header `name`, which is in lower case, exactly as it was sent; or else empty.
  std::string header(const std::string& name) const;

  /// Answers with `status` alone, without waiting.
  void refuse(const char* status) const;
  /// Sends all of `bytes`, unless the client goes, or stops reading, or `stop` has rung.
  bool write(std::string_view bytes, const Bell& stop) const;

  int descriptor() const { return peer_.get(); }

 private:
  const Descriptor peer_;
  const std::chrono::steady_clock::time_point deadline_;
  std::string head_;
};

}  // namespace saccade::http
