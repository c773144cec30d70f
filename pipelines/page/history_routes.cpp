#include "pipelines/page/history_routes.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "base/problems.h"
#include "pipelines/history/answers.h"
#include "pipelines/http/range.h"

namespace saccade::page {
namespace {

using history::History;

constexpr std::size_t kUsualPage = 100, kLargestPage = 1000;

[[noreturn]] void refuse(const char* parameter, const std::string& value, const std::string& wanted) {
  throw InputError(fmt::format("{}: expected {}, not '{}'", parameter, wanted, value));
}

/// Whether it is the second of its two choices. The first is the default.
bool is_second(const http::Request& request, const char* parameter, const char* first, const char* second) {
  const std::string value = http::value_of(request.query, parameter);
  if (!value.empty() && value != first && value != second)
    refuse(parameter, value, fmt::format("{} or {}", first, second));
  return value == second;
}

void read_time(const http::Request& request, const char* parameter, history::Time& time) {
  const std::string value = http::value_of(request.query, parameter);
  if (value.empty()) return;
  const std::optional<history::Time> parsed = history::parse_time(value);
  if (!parsed)
    refuse(parameter, value, "a time in RFC 3339, such as 2027-01-02T09:00:00Z or 2027-01-02T10:00:00+01:00");
  time = *parsed;
}

history::Filter filter_of(const http::Request& request) {
  const auto text = [&](const char* parameter) { return http::value_of(request.query, parameter); };
  history::Filter filter{text("camera"), text("label"), text("name")};
  const std::vector<std::string> known = rules::event_type_names();
  std::istringstream types(text("type"));
  for (std::string type; std::getline(types, type, ',');) {
    if (std::count(known.begin(), known.end(), type) == 0)
      throw InputError(fmt::format("type: '{}' is not allowed; {}", type, suggestion(type, known)));
    filter.types.push_back(type);
  }
  read_time(request, "from", filter.from);
  read_time(request, "to", filter.to);
  if (filter.from > filter.to) throw InputError("'from' is later than 'to'");
  return filter;
}

http::Response as_csv(const char* name) {
  return {200,
          "text/csv; charset=utf-8",
          "",
          "",
          {{"Content-Disposition", fmt::format("attachment; filename=\"{}.csv\"", name)}}};
}

http::Response list_events(const History& history, const http::Request& request) {
  const history::Filter filter = filter_of(request);
  const bool csv = is_second(request, "format", "json", "csv");
  const std::string given_limit = http::value_of(request.query, "limit");
  const std::size_t limit =
      given_limit.empty() ? (csv ? kLargestPage : kUsualPage) : http::parse_count(given_limit).value_or(0);
  if (limit < 1 || limit > kLargestPage)
    refuse("limit", given_limit, fmt::format("a whole number from 1 to {}", kLargestPage));
  const std::string given_cursor = http::value_of(request.query, "cursor");
  std::optional<history::Cursor> cursor = history::parse_cursor(given_cursor);
  if (!cursor && !given_cursor.empty()) refuse("cursor", given_cursor, "the 'next' of an earlier answer");

  http::Response response = csv ? as_csv("events") : http::Response{200, "application/json"};
  history.read([&](history::Reader& reader) {
    const history::EventPage page = reader.events(filter, cursor, limit);
    response.body = csv ? history::to_csv(page, true) : history::to_json(page);
    cursor = page.next;
  });
  if (!csv || !cursor) return response;
  if (!given_limit.empty()) {
    response.headers["Next-Cursor"] = history::cursor_text(*cursor);
    return response;
  }
  // Each page is a query of its own, so a slow client keeps nothing locked.
  response.more = [&history, filter, cursor]() mutable {
    std::string rows;
    if (cursor)
      history.read([&](history::Reader& reader) {
        const history::EventPage page = reader.events(filter, cursor, kLargestPage);
        rows = history::to_csv(page, false);
        cursor = page.next;
      });
    return rows;
  };
  return response;
}

http::Response list_counts(const History& history, const http::Request& request) {
  const history::Filter filter = filter_of(request);
  const bool csv = is_second(request, "format", "json", "csv");
  const auto period = is_second(request, "by", "hour", "day") ? history::Period::day : history::Period::hour;
  http::Response response = csv ? as_csv("counts") : http::Response{200, "application/json"};
  history::CountTable table;
  history.read([&](history::Reader& reader) { table = reader.counts(filter, period); });
  auto text = csv ? history::CountText::csv(std::move(table)) : history::CountText::json(std::move(table));
  response.body = text.next();
  if (!text.ended()) response.more = [rest = std::move(text)]() mutable { return rest.next(); };
  return response;
}

/// What the page's filters offer.
http::Response list_choices(const History& history, const http::Request&) {
  std::set<std::string> cameras, labels, names;
  history.read([&](history::Reader& reader) {
    for (const auto& entry : reader.series({})) {
      cameras.insert(entry.second.source);
      labels.insert(entry.second.label);
      if (!entry.second.name.empty()) names.insert(entry.second.name);
    }
  });
  return {200, "application/json", json_text({{"camera", cameras}, {"label", labels}, {"name", names}})};
}

}  // namespace

http::Routes history_routes(const History& history) {
  const auto route = [&](const char* path, auto* query, std::vector<std::string> parameters) {
    const auto handler = [&history, query](const http::Request& request) {
      if (!history.is_on()) return http::text_response(404, "The configuration has 'history: false'.");
      try {
        return query(history, request);
      } catch (const History::Unavailable& error) {
        return http::text_response(503, error.what());
      }
    };
    return http::Route{"GET", path, http::Access::viewer, handler, 0, std::move(parameters)};
  };
  return {route("/api/v1/events", &list_events,
                {"camera", "type", "label", "name", "from", "to", "limit", "cursor", "format"}),
          route("/api/v1/counts", &list_counts,
                {"camera", "type", "label", "name", "from", "to", "by", "format"}),
          route("/page/choices", &list_choices, {})};
}

}  // namespace saccade::page
