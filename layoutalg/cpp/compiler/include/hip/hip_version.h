// CK picks its workarounds and its bf16 type by these. They do not follow the compiler, so results do not.
#pragma once

#ifndef HIP_VERSION_MAJOR
#define HIP_VERSION_MAJOR 6
#endif
#ifndef HIP_VERSION_MINOR
#define HIP_VERSION_MINOR 4
#endif
#ifndef HIP_VERSION_PATCH
#define HIP_VERSION_PATCH 0
#endif
#define HIP_VERSION (HIP_VERSION_MAJOR * 10000000 + HIP_VERSION_MINOR * 100000 + HIP_VERSION_PATCH)
