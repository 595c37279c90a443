/* Written by exp_log.py: run `make coefficients`. */
#pragma once

#include "../simd.h"

#if REAL_BITS == 32
#define LOG2_E (0x1.715476p+0f)
#define SQRT_HALF (0x1.6a09e6p-1f)
/* (2 atanh(s) - 2 s) / s^3, in powers of s^2 */
static const real LOG_SERIES[] = {
    0x1.55555cp-1f, 0x1.997c22p-2f, 0x1.2ee8c8p-2f};

#if TABLE_BITS == 0
static const real EXP2_TABLE[] = {
    0x1p+0f};
/* (e^r - 1 - r) / r^2 */
static const real EXP_SERIES[] = {
    0x1p-1f, 0x1.5554dcp-3f, 0x1.555518p-5f, 0x1.120be2p-7f, 0x1.6d117cp-10f};
#define LN2_HIGH (0x1.62e4p-1f)
#define LN2_LOW (0x1.7f7d1cp-20f)
#endif

#if TABLE_BITS == 3
static const real EXP2_TABLE[] = {
    0x1p+0f, 0x1.172b84p+0f, 0x1.306fep+0f, 0x1.4bfdaep+0f, 0x1.6a09e6p+0f, 0x1.8ace54p+0f, 0x1.ae89fap+0f,
    0x1.d5818ep+0f};
/* (e^r - 1 - r) / r^2 */
static const real EXP_SERIES[] = {
    0x1p-1f, 0x1.555b7ep-3f, 0x1.555972p-5f};
#define LN2_HIGH (0x1.62ep-1f)
#define LN2_LOW (0x1.0bfbe8p-15f)
#endif

#if TABLE_BITS == 5
static const real EXP2_TABLE[] = {
    0x1p+0f, 0x1.059b0ep+0f, 0x1.0b5586p+0f, 0x1.11301ep+0f, 0x1.172b84p+0f, 0x1.1d4874p+0f, 0x1.2387a6p+0f,
    0x1.29e9ep+0f, 0x1.306fep+0f, 0x1.371a74p+0f, 0x1.3dea64p+0f, 0x1.44e086p+0f, 0x1.4bfdaep+0f, 0x1.5342b6p+0f,
    0x1.5ab07ep+0f, 0x1.6247ecp+0f, 0x1.6a09e6p+0f, 0x1.71f75ep+0f, 0x1.7a1148p+0f, 0x1.82589ap+0f, 0x1.8ace54p+0f,
    0x1.93737cp+0f, 0x1.9c4918p+0f, 0x1.a5503cp+0f, 0x1.ae89fap+0f, 0x1.b7f77p+0f, 0x1.c199bep+0f, 0x1.cb720ep+0f,
    0x1.d5818ep+0f, 0x1.dfc974p+0f, 0x1.ea4afap+0f, 0x1.f50766p+0f};
/* (e^r - 1 - r) / r^2 */
static const real EXP_SERIES[] = {
    0x1.000052p-1f, 0x1.555598p-3f};
#define LN2_HIGH (0x1.63p-1f)
#define LN2_LOW (-0x1.bd0106p-13f)
#endif
#endif

#if REAL_BITS == 64
#define LOG2_E (0x1.71547652b82fep+0)
#define SQRT_HALF (0x1.6a09e667f3bcdp-1)
/* (2 atanh(s) - 2 s) / s^3, in powers of s^2 */
static const real LOG_SERIES[] = {
    0x1.5555555555558p-1, 0x1.9999999995273p-2, 0x1.2492492dfd86cp-2, 0x1.c71c62d5e53ep-3, 0x1.7462b91b8df65p-3,
    0x1.39fdcceb4bb45p-3, 0x1.2b5f68a50d903p-3};

#if TABLE_BITS == 0
static const real EXP2_TABLE[] = {
    0x1p+0};
/* (e^r - 1 - r) / r^2 */
static const real EXP_SERIES[] = {
    0x1.0000000000001p-1, 0x1.5555555555556p-3, 0x1.5555555553d37p-5, 0x1.11111111109a6p-7, 0x1.6c16c1789d1d7p-10,
    0x1.a01a01a7cebcdp-13, 0x1.a019b8ca26fcfp-16, 0x1.71de0d85293b8p-19, 0x1.2891d4ffbb0f9p-22,
    0x1.af390ba7e6f47p-26};
#define LN2_HIGH (0x1.62e42fefa38p-1)
#define LN2_LOW (0x1.ef35793c7673p-45)
#endif

#if TABLE_BITS == 2
static const real EXP2_TABLE[] = {
    0x1p+0, 0x1.306fe0a31b715p+0, 0x1.6a09e667f3bcdp+0, 0x1.ae89f995ad3adp+0};
/* (e^r - 1 - r) / r^2 */
static const real EXP_SERIES[] = {
    0x1p-1, 0x1.5555555556764p-3, 0x1.5555555555c8ep-5, 0x1.111110c60d86fp-7, 0x1.6c16c13014356p-10,
    0x1.a02d7bb9fcca9p-13, 0x1.a02996730ffc9p-16};
#define LN2_HIGH (0x1.62e42fefa4p-1)
#define LN2_LOW (-0x1.8432a1b0e2634p-43)
#endif

#if TABLE_BITS == 4
static const real EXP2_TABLE[] = {
    0x1p+0, 0x1.0b5586cf9890fp+0, 0x1.172b83c7d517bp+0, 0x1.2387a6e756238p+0, 0x1.306fe0a31b715p+0,
    0x1.3dea64c123422p+0, 0x1.4bfdad5362a27p+0, 0x1.5ab07dd485429p+0, 0x1.6a09e667f3bcdp+0, 0x1.7a11473eb0187p+0,
    0x1.8ace5422aa0dbp+0, 0x1.9c49182a3f09p+0, 0x1.ae89f995ad3adp+0, 0x1.c199bdd85529cp+0, 0x1.d5818dcfba487p+0,
    0x1.ea4afa2a490dap+0};
/* (e^r - 1 - r) / r^2 */
static const real EXP_SERIES[] = {
    0x1p-1, 0x1.55555554dcc9bp-3, 0x1.55555555190f9p-5, 0x1.11120b77051e7p-7, 0x1.6c17bbd1f560ap-10};
#define LN2_HIGH (0x1.62e42fefap-1)
#define LN2_LOW (0x1.cf79abc9e3b3ap-40)
#endif
#endif

#if REAL_BITS == 64 && TABLE_BITS == 4
static const real LOG_INVERSES[] = {
    0x1.40000000000c4p+0, 0x1.2d2d2d2d2d397p+0, 0x1.1c71c71c71d36p+0, 0x1.0d79435e50d7ap+0, 0x1p+0,
    0x1.e79e79e79e7a6p-1, 0x1.d1745d1745d17p-1, 0x1.bd37a6f4deb49p-1, 0x1.aaaaaaaaaaaadp-1, 0x1.9999999999b28p-1,
    0x1.89d89d89d89e1p-1, 0x1.7b425ed097cdp-1, 0x1.6db6db6db6dbbp-1, 0x1.611a7b9611a84p-1, 0x1.55555555556e3p-1,
    0x1.555555555561cp+0};
static const real LOG_TABLE[] = {
    -0x1.c8ff7c79a9f08p-3, -0x1.4cd6b979646aep-3, -0x1.af8e8210a4c67p-4, -0x1.a431d5bcc194ep-5, 0x0p+0,
    0x1.8fb063ef2c76bp-5, 0x1.8663f793c46c9p-4, 0x1.1e3b825dcfecfp-3, 0x1.7565011e4966bp-3, 0x1.c8ff7c79a925ap-3,
    0x1.0ca937be1b9c6p-2, 0x1.334e9e47d03c3p-2, 0x1.588c2d9133484p-2, 0x1.7c7b282d0d453p-2, 0x1.9f323ecbf93a3p-2,
    -0x1.269621134dde6p-2};
/* (log(1 + r) - r) / r^2 */
static const real LOG1P_SERIES[] = {
    -0x1.fffffffffffebp-2, 0x1.5555555555542p-2, -0x1.0000000097199p-2, 0x1.9999999aac55cp-3, -0x1.555540960e60ap-3,
    0x1.2492364803866p-3, -0x1.0074a82d7cd81p-3, 0x1.c7f08d58cfe55p-4};
#endif
