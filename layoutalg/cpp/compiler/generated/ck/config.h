// What old CK's build generates for one target, with every data type. A config.h on the user's path wins.
#pragma once

#define CK_ENABLE_INT8 1
#define CK_ENABLE_FP8 1
#define CK_ENABLE_BF8 1
#define CK_ENABLE_FP16 1
#define CK_ENABLE_BF16 1
#define CK_ENABLE_FP32 1
#define CK_ENABLE_FP64 1
#define CK_ENABLE_DL_KERNELS 1

#if __LAYOUTALG_GFX__ >> 8 == 0x10
#define CK_GFX1030_SUPPORT 1
#else
#define CK_USE_XDL 1
#endif
#if __LAYOUTALG_GFX__ == 0x942 || __LAYOUTALG_GFX__ == 0x950
#define CK_USE_GFX94 1
#endif
#if __LAYOUTALG_GFX__ == 0x950
#define CK_USE_NATIVE_MX_SUPPORT 1
#endif
#if __LAYOUTALG_GFX__ >= 0x1100
#define CK_USE_WMMA 1
#endif
#if __LAYOUTALG_GFX__ >= 0x1200
#define CK_USE_WMMA_FP8 1
#endif
#if __LAYOUTALG_GFX__ == 0x950 || __LAYOUTALG_GFX__ >= 0x1200
#define CK_USE_OCP_FP8 1
#elif __LAYOUTALG_GFX__ == 0x90a || __LAYOUTALG_GFX__ == 0x942
#define CK_USE_FNUZ_FP8 1
#endif
