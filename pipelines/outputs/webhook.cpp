// A webhook through libcurl: one POST for each message, on a connection that is kept open.
#include <curl/curl.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "pipelines/outputs/forwarder.h"

namespace saccade::outputs {
namespace {

constexpr long kConnectSeconds = 10;
constexpr long kRequestSeconds = 30;
/// A message that the receiver cannot take must not hold up all those behind it for ever.
constexpr int kMaxRefusals = 3;

/// Other failures, such as 401 and 404, are the receiver's or the configuration's, and can be mended.
bool blames_the_message(long status) { return status == 400 || status == 413 || status == 422; }

class Poster {
 public:
  Poster(const OutputSettings& settings, Route& route) {
    if (!curl_) throw Error("libcurl cannot start");
    const auto is_type = [](const auto& header) { return lower_case(header.first) == "content-type"; };
    if (std::none_of(settings.headers.begin(), settings.headers.end(), is_type))
      add_header("Content-Type: application/json");
    add_header("Expect:");
    for (const auto& [name, value] : settings.headers) add_header(name + ": " + value);
    set(CURLOPT_HTTPHEADER, headers_.get());
    set(CURLOPT_URL, settings.url.c_str());
    set(CURLOPT_USERAGENT, "saccade");
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
    set(CURLOPT_TIMEOUT, kRequestSeconds);
    set(CURLOPT_ERRORBUFFER, detail_);
    set(
        CURLOPT_WRITEFUNCTION,
        +[](char*, std::size_t size, std::size_t count, void*) { return size * count; });
    set(CURLOPT_NOPROGRESS, 0L);
    set(CURLOPT_XFERINFODATA, &route);
    set(
        CURLOPT_XFERINFOFUNCTION, +[](void* self, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
          return static_cast<Route*>(self)->stopping ? 1 : 0;
        });
    set_if_given(CURLOPT_USERNAME, settings.username);
    set_if_given(CURLOPT_PASSWORD, settings.password);
    set_if_given(CURLOPT_CAINFO, settings.ca_file);
    set_if_given(CURLOPT_SSLCERT, settings.cert_file);
    set_if_given(CURLOPT_SSLKEY, settings.key_file);
    if (!settings.ca_file.empty()) set(CURLOPT_CAPATH, nullptr);
  }

  /// Returns the HTTP status, and throws Error where there is none.
  long post(const std::string& body) {
    set(CURLOPT_POSTFIELDS, body.c_str());
    const CURLcode code = curl_easy_perform(curl_.get());
    if (code != CURLE_OK) {
      // The detail has timings, which would make each failure a new line of the log.
      log::debug("webhook: {}", detail_);
      throw Error(curl_easy_strerror(code));
    }
    long status = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &status);
    return status;
  }

 private:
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

  char detail_[CURL_ERROR_SIZE] = {};
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, void (*)(CURL*)> curl_{curl_easy_init(), curl_easy_cleanup};
};

class WebhookCourier final : public Courier {
 public:
  explicit WebhookCourier(OutputSettings settings) : settings_(std::move(settings)) {
    [[maybe_unused]] static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  }

  void deliver(Route& route) override {
    Poster poster(settings_, route);
    // A webhook cannot be tried without a message, so an idle one counts as working.
    if (route.outbox->depth() == 0) route.reached();
    while (!route.stopping) {
      const std::vector<Outbox::Entry> next = route.outbox->peek(0, 1);
      if (next.empty())
        route.wakeup.wait(std::chrono::seconds(1));
      else
        settle(route, next[0].id, poster.post(next[0].message.json));
    }
  }

 private:
  void settle(Route& route, std::int64_t id, long status) {
    const bool taken = status / 100 == 2;
    if (!taken && !(blames_the_message(status) && ++refusals_ >= kMaxRefusals))
      throw Error(fmt::format("the receiver answered {}", status));
    refusals_ = 0;
    route.outbox->acknowledge(id, taken);
    if (taken)
      route.reached();
    else
      log::error("output {}: the receiver keeps answering {} to a message, so it is dropped", settings_.name,
                 status);
  }

  const OutputSettings settings_;
  int refusals_ = 0;
};

}  // namespace

std::unique_ptr<Courier> make_webhook_courier(const OutputSettings& settings) {
  return std::make_unique<WebhookCourier>(settings);
}

}  // namespace saccade::outputs
