// multipart/form-data. libmicrohttpd's reader wants quotes round a part's name, which .NET's clients leave
// out.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace saccade::serve {

/// Each part's bytes, within the body, by its name. Of parts with the same name, the first counts.
using Form = std::map<std::string, std::string_view>;

/// Throws InputError.
Form parse_form(const std::string& content_type, std::string_view body);

}  // namespace saccade::serve
