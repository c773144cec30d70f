#include "pipelines/http/connection.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include <cerrno>

#include "base/files.h"
#include "base/text.h"

namespace saccade::http {
namespace {

constexpr std::size_t kMaxHeadBytes = 16 << 10;
constexpr std::string_view kEndOfHead = "\r\n\r\n";
constexpr std::chrono::seconds kHeadTime{4};
constexpr std::chrono::milliseconds kWriteTime{5000};  ///< Without progress.

bool may_try_again() { return errno == EAGAIN || errno == EINTR; }

}  // namespace

Connection::Connection(Descriptor peer)
    : peer_(std::move(peer)), deadline_(std::chrono::steady_clock::now() + kHeadTime) {}

Connection::Head Connection::receive() {
  char block[4096];
  const ssize_t count = recv(peer_.get(), block, sizeof block, 0);
  if (count <= 0) return count < 0 && may_try_again() ? Head::partial : Head::failed;
  head_.append(block, static_cast<std::size_t>(count));
  if (const std::size_t end = head_.find(kEndOfHead); end <= kMaxHeadBytes - kEndOfHead.size()) {
    head_.resize(end + kEndOfHead.size());
    return Head::whole;
  }
  if (head_.size() < kMaxHeadBytes) return Head::partial;
  refuse("431 Request Header Fields Too Large");
  return Head::failed;
}

std::string Connection::header(const std::string& name) const {
  const std::string key = "\r\n" + name + ":";
  const std::size_t at = lower_case(head_).find(key);
  if (at == std::string::npos) return "";
  const std::size_t start = at + key.size();
  return std::string(trimmed(head_.substr(start, head_.find("\r\n", start) - start)));
}

void Connection::refuse(const char* status) const {
  const std::string answer =
      fmt::format("HTTP/1.1 {}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n", status);
  send(peer_.get(), answer.data(), answer.size(), MSG_NOSIGNAL);
}

bool Connection::write(std::string_view bytes, const Bell& stop) const {
  while (!bytes.empty()) {
    pollfd both[] = {{peer_.get(), POLLOUT, 0}, {stop.descriptor(), POLLIN, 0}};
    if (poll(both, 2, static_cast<int>(kWriteTime.count())) < 0 && errno == EINTR) continue;
    if (both[0].revents != POLLOUT || both[1].revents != 0) return false;
    const ssize_t count = send(peer_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && !may_try_again()) return false;
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
  return true;
}

}  // namespace saccade::http
