// A webhook through libcurl: one POST for each message, on a connection that is kept open.
#include <curl/curl.h>

#include <algorithm>
#include <ctime>
#include <map>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "pipelines/outputs/forwarder.h"

namespace saccade::outputs {
namespace {

constexpr long kConnectSeconds = 10;
constexpr long kRequestSeconds = 30;
constexpr std::size_t kMaxHeaders = 64;

struct WebhookSettings {
  ReceiverSettings receiver;
  std::map<std::string, std::string> headers;
};

Answer::Verdict verdict_of_status(long status) {
  if (status / 100 == 2 || status == 409) return Answer::Verdict::accepted;  // 409: it has this one already
  if (status == 400 || status == 413 || status == 422) return Answer::Verdict::rejected;
  if (status == 408 || status == 429 || status >= 500) return Answer::Verdict::busy;
  return Answer::Verdict::refused;
}

class WebhookConnection final : public Connection {
 public:
  WebhookConnection(const WebhookSettings& settings, const Interrupts& interrupts) : interrupts_(interrupts) {
    if (!curl_) throw Error("libcurl cannot start");
    const auto is_type = [](const auto& header) { return lower_case(header.first) == "content-type"; };
    if (std::none_of(settings.headers.begin(), settings.headers.end(), is_type))
      add_header("Content-Type: application/json");
    add_header("Expect:");
    for (const auto& [name, value] : settings.headers) add_header(name + ": " + value);
    set(CURLOPT_HTTPHEADER, headers_.get());
    set(CURLOPT_USERAGENT, "saccade");
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
    set(CURLOPT_TIMEOUT, kRequestSeconds);
    set(CURLOPT_ERRORBUFFER, detail_);
    set(CURLOPT_WRITEFUNCTION, &discard_body);
    set(CURLOPT_HEADERFUNCTION, &read_header);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_NOPROGRESS, 0L);
    set(CURLOPT_XFERINFOFUNCTION, &should_give_up);
    set(CURLOPT_XFERINFODATA, this);

    const ReceiverSettings& receiver = settings.receiver;
    set(CURLOPT_URL, receiver.url.location().c_str());
    set_if_given(CURLOPT_USERNAME, receiver.url.username);
    set_if_given(CURLOPT_PASSWORD, receiver.url.password);
    set_if_given(CURLOPT_CAINFO, receiver.ca_file);
    set_if_given(CURLOPT_SSLCERT, receiver.cert_file);
    set_if_given(CURLOPT_SSLKEY, receiver.key_file);
    if (!receiver.ca_file.empty()) set(CURLOPT_CAPATH, nullptr);
  }

  int window() const override { return 1; }

  void send(const std::vector<Outbox::Entry>& entries, const OnAnswer& on_answer) override {
    for (const Outbox::Entry& entry : entries) on_answer(entry, post(entry.record.json));
  }

  void idle(std::chrono::milliseconds timeout) override { interrupts_.wakeup.wait(timeout); }

 private:
  static std::size_t discard_body(char*, std::size_t, std::size_t count, void*) { return count; }

  static std::size_t read_header(char* bytes, std::size_t, std::size_t count, void* self) {
    auto& connection = *static_cast<WebhookConnection*>(self);
    const std::string line(bytes, count);
    const std::size_t colon = line.find(':');
    const std::string name = lower_case(line.substr(0, colon));
    if (name == "retry-after") connection.retry_after_ = trimmed(line.substr(colon + 1));
    if (name == "date") connection.date_ = trimmed(line.substr(colon + 1));
    return count;
  }

  static int should_give_up(void* self, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    return static_cast<WebhookConnection*>(self)->interrupts_.stopping ? 1 : 0;
  }

  Answer post(const std::string& body) {
    retry_after_.clear();
    date_.clear();
    set(CURLOPT_POSTFIELDS, body.c_str());
    if (const CURLcode code = curl_easy_perform(curl_.get()); code != CURLE_OK) {
      // The detail has timings, which would make each failure a new line of the log.
      log::debug("webhook: {}", detail_);
      throw Error(curl_easy_strerror(code));
    }
    long status = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &status);
    return {verdict_of_status(status), fmt::format("the receiver answered {}", status), asked_wait()};
  }

  /// Retry-After is seconds, or a date. A date is on the receiver's clock, which Date gives.
  std::chrono::seconds asked_wait() const {
    if (const std::optional<double> seconds = parse_number(retry_after_))
      return std::chrono::seconds(static_cast<std::int64_t>(std::clamp(*seconds, 0.0, 1e9)));
    const std::time_t then = curl_getdate(retry_after_.c_str(), nullptr);
    const std::time_t now = curl_getdate(date_.c_str(), nullptr);
    return std::chrono::seconds(then < 0 ? 0 : then - (now < 0 ? std::time(nullptr) : now));
  }

  template <class Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(curl_.get(), option, value);
  }

  void set_if_given(CURLoption option, const std::string& value) {
    if (!value.empty()) set(option, value.c_str());
  }

  void add_header(const std::string& line) {
    headers_.reset(curl_slist_append(headers_.release(), line.c_str()));
  }

  const Interrupts& interrupts_;
  std::string retry_after_, date_;  ///< Of the last answer.
  char detail_[CURL_ERROR_SIZE] = {};
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, void (*)(CURL*)> curl_{curl_easy_init(), curl_easy_cleanup};
};

class Webhook final : public Receiver {
 public:
  explicit Webhook(WebhookSettings settings) : settings_(std::move(settings)) {
    [[maybe_unused]] static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  }

  std::unique_ptr<Connection> connect(const Interrupts& interrupts) override {
    return std::make_unique<WebhookConnection>(settings_, interrupts);
  }

 private:
  const WebhookSettings settings_;
};

}  // namespace

void read_webhook(config::SettingMap& keys, OutputSettings& output) {
  WebhookSettings settings{read_receiver(keys.required("url"), keys, "http")};
  for (const config::Setting& header : keys["headers"].members(kMaxHeaders)) {
    const std::string text = header.text().value_or("");
    if (!config::is_word(header.name())) header.fail("a header's name is letters, digits and hyphens");
    if (text.find_first_of("\r\n") != std::string::npos) header.fail("a header is one line");
    settings.headers[header.name()] = text;
  }
  output.frames = Frames::numbered;
  output.open = [settings](const SinkContext& context) {
    return make_forwarder(context, settings.receiver.outbox, std::make_unique<Webhook>(settings));
  };
}

}  // namespace saccade::outputs
