#pragma once

#define RZTOOL_VERSION "0.1.0"
