# Every library that saccade uses. FindLibrary.cmake explains the words, and a folder asks for a row with saccade_link.
#
# LEAST is about what Ubuntu 18.04 (JetPack 4) has, unless a comment says why that will not do. A pin must build with
# CMake 3.16 and GCC 8. A new row also needs its package in scripts/packages, and its least version in .ci/steps/floor.
include(FindLibrary)

# These five have no pin. GStreamer must be the one that the board's plug-ins were built for, and libsystemd the
# journal's own. The other three must follow the system's certificates and security updates.
saccade_declare(gstreamer LEAST 1.14 PKG_CONFIG gstreamer-1.0 gstreamer-app-1.0 gstreamer-base-1.0 gstreamer-video-1.0
                gstreamer-rtsp-1.0 gio-2.0)
saccade_declare(systemd LEAST 237 PKG_CONFIG libsystemd)
saccade_declare(curl LEAST 7.58 PKG_CONFIG libcurl)
saccade_declare(openssl LEAST 1.1.1 PKG_CONFIG libcrypto libssl)
saccade_declare(zmq LEAST 4.2.5 PKG_CONFIG libzmq)

saccade_declare(cli11 LEAST 2.1.2 PKG_CONFIG CLI11  # Ubuntu has none before 22.04
  PIN 2.1.2 GIT https://github.com/CLIUtils/CLI11 70f8072f9dd2292fd0b9f9e5f58e279f60483ed3
  INCLUDE include)

saccade_declare(eigen LEAST 3.3.3 PACKAGE Eigen3 Eigen3::Eigen
  PIN 3.4.0 GIT https://gitlab.com/libeigen/eigen.git 3147391d946bb4b6c68edd901f2add6ac1f31f8c
  INCLUDE .)

saccade_declare(fmt LEAST 7.1.2 PACKAGE fmt fmt::fmt  # 18.04's 4.0 has no fmt/core.h
  PIN 9.1.0 GIT https://github.com/fmtlib/fmt a33701196adfad74917046096bf5a2aa0ab0bb50
  CMAKE -DFMT_DOC=OFF -DFMT_TEST=OFF -DFMT_DEBUG_POSTFIX= ARCHIVE fmt)

saccade_declare(jpeg LEAST 1.5.2 PKG_CONFIG libjpeg
  PIN 2.1.5 GIT https://github.com/libjpeg-turbo/libjpeg-turbo 3b19db4e6e7493a748369974819b4c5fa84c7614
  CMAKE -DENABLE_SHARED=OFF -DWITH_TURBOJPEG=OFF ARCHIVE jpeg)

saccade_declare(json LEAST 3.9.1 PACKAGE nlohmann_json nlohmann_json::nlohmann_json  # for ordered_json
  PIN 3.11.2 GIT https://github.com/nlohmann/json bc889afb4c5bf1c0d8ee29ef35eaaf4c8bef8a5d
  INCLUDE include)

saccade_declare(microhttpd LEAST 0.9.59 PKG_CONFIG libmicrohttpd
  PIN 1.0.1 URL https://ftp.gnu.org/gnu/libmicrohttpd/libmicrohttpd-1.0.1.tar.gz
                a89e09fc9b4de34dde19f4fcb4faaa1ce10299b9908db1132bbfa1de47882b94
  CONFIGURE --disable-https --disable-doc --disable-examples --disable-tools --disable-curl ARCHIVE microhttpd)

# 18.04's 1.4.15 never finishes a TLS handshake in the calls that our loop makes. No version between was tried.
saccade_declare(mosquitto LEAST 2.0.11 PKG_CONFIG libmosquitto NEEDS openssl
  PIN 2.0.20 GIT https://github.com/eclipse-mosquitto/mosquitto a196c2b244f248072a6b3ac8fb3f00ce0ff63dea
  CMAKE -DWITH_STATIC_LIBRARIES=ON -DWITH_PIC=ON -DWITH_LIB_CPP=OFF -DWITH_BROKER=OFF -DWITH_CLIENTS=OFF -DWITH_APPS=OFF
        -DWITH_PLUGINS=OFF -DWITH_CJSON=OFF -DDOCUMENTATION=OFF ARCHIVE mosquitto_static)

saccade_declare(png LEAST 1.6.34 PKG_CONFIG libpng NEEDS zlib
  PIN 1.6.48 GIT https://github.com/pnggroup/libpng ea127968204cc5d10f3fc9250c306b9e8cbd9b80
  CMAKE -DPNG_SHARED=OFF -DPNG_TESTS=OFF -DPNG_TOOLS=OFF ARCHIVE png)

# 18.04's 3.0.0 reads no message of over 64 MB, and ONNX files are often larger.
saccade_declare(protobuf LEAST 3.6.1 PKG_CONFIG protobuf-lite
  PIN 3.21.12 GIT https://github.com/protocolbuffers/protobuf f0dc78d7e6e331b8c6bb2d5283e06aa26883ca7c
  CMAKE -Dprotobuf_BUILD_TESTS=OFF -Dprotobuf_WITH_ZLIB=OFF -Dprotobuf_DEBUG_POSTFIX= ARCHIVE protobuf-lite)

saccade_declare(pugixml LEAST 1.11 PKG_CONFIG pugixml  # older ones need not state their version
  PIN 1.14 GIT https://github.com/zeux/pugixml db78afc2b7d8f043b4bc6b185635d949ea2ed2a8
  CMAKE ARCHIVE pugixml)

saccade_declare(spdlog LEAST 1.8.1 PACKAGE spdlog spdlog::spdlog NEEDS fmt  # it goes with fmt 7
  PIN 1.11.0 GIT https://github.com/gabime/spdlog ad0e89cbfb4d0c1ce4d097e134eb7be67baebb36
  INCLUDE include DEFINES SPDLOG_FMT_EXTERNAL)

saccade_declare(sqlite LEAST 3.22 PKG_CONFIG sqlite3
  PIN 3.46.1 URL https://www.sqlite.org/2024/sqlite-autoconf-3460100.tar.gz
                 67d3fe6d268e6eaddcae3727fce58fcc8e9c53869bdd07a0c61e38ddf2965071
  CONFIGURE --disable-readline ARCHIVE sqlite3)

saccade_declare(stb LEAST 0.0 PKG_CONFIG stb  # It has no versions. Ubuntu has none before 20.04
  PIN 2022.09.08 GIT https://github.com/nothings/stb 8b5f1f37b5b75829fc72d38e7b5d4bcbf8a26d55
  INCLUDE .)

saccade_declare(utfcpp HEADER utf8/cpp17.h  # That header came after 18.04's 2.3.4, which cannot mend a cut-off character
  PIN 3.2.3 GIT https://github.com/nemtrif/utfcpp 79835a5fa57271f07a90ed36123e30ae9741178e
  INCLUDE source)

saccade_declare(webp LEAST 0.6.1 PKG_CONFIG libwebpdemux libwebp
  PIN 1.4.0 GIT https://github.com/webmproject/libwebp 845d5476a866141ba35ac133f856fa62f0b7445f
  CMAKE -DWEBP_BUILD_ANIM_UTILS=OFF -DWEBP_BUILD_CWEBP=OFF -DWEBP_BUILD_DWEBP=OFF -DWEBP_BUILD_GIF2WEBP=OFF
        -DWEBP_BUILD_IMG2WEBP=OFF -DWEBP_BUILD_VWEBP=OFF -DWEBP_BUILD_WEBPINFO=OFF -DWEBP_BUILD_LIBWEBPMUX=OFF
        -DWEBP_BUILD_WEBPMUX=OFF -DWEBP_BUILD_EXTRAS=OFF ARCHIVE webpdemux webp sharpyuv)

# 18.04's 0.5.2 cannot say which line a node is on.
saccade_declare(yaml LEAST 0.6.2 PKG_CONFIG yaml-cpp
  PIN 0.7.0 GIT https://github.com/jbeder/yaml-cpp 0579ae3d976091d7d664aa9d2527e0d0cff25763
  CMAKE -DYAML_CPP_BUILD_TESTS=OFF -DYAML_CPP_BUILD_TOOLS=OFF -DCMAKE_DEBUG_POSTFIX= ARCHIVE yaml-cpp)

saccade_declare(zlib LEAST 1.2.11 PKG_CONFIG zlib
  PIN 1.3.1 GIT https://github.com/madler/zlib 51b7f2abdade71cd9bb0e7a373ef2610ec6f9daf
  CMAKE -DZLIB_BUILD_EXAMPLES=OFF ARCHIVE z)
