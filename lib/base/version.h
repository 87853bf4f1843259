#pragma once

#define RZTOOL_VERSION "0.2.0"
