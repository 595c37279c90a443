/* Written by special.py: run `make coefficients`. */
#pragma once

#include "../simd.h"

#define LOG_PI (0x1.250d048e7a1bdp+0)
#define LOG_2 (0x1.62e42fefa39efp-1)
#define TWO_PI (0x1.921fb54442d18p+2)
#define LOG_SQRT_2PI (0x1.d67f1c864beb5p-1)

/* a (log gamma(a) - Stirling's formula), in 1 / a <= 1. Relative error 9.0e-17. */
static const real STIRLING_ERROR_TOP[] = {
    0x1.5555555555556p-4, 0x1.c6962a0756032p-2, 0x1.4d8d9a6c57c8fp+0, 0x1.17bca4494a54fp+1, 0x1.20a9199854dfp+1,
    0x1.50cf73a43c94fp+0, 0x1.7e978aecb98dbp-2, 0x1.6d88b7764f5a4p-6, 0x1.97874ff78d711p-19};
static const real STIRLING_ERROR_BOTTOM[] = {
    0x1p+0, 0x1.54f09f8580881p+2, 0x1.f56578b392d14p+3, 0x1.a6724d17d47cp+4, 0x1.b931ee7753aacp+4,
    0x1.09e0a83e8e92p+4, 0x1.50ad16d7ec4dp+2, 0x1.3775bbf1bb777p-1, 0x1.c9ccf475a80f7p-7};

/* log gamma(2 + t) / t, for |t| <= 1/2. Relative error 3.0e-17. */
static const real LOG_GAMMA_TOP[] = {
    0x1.b0ee6072093cep-2, 0x1.c9c9735f95cf5p-1, 0x1.4d5c488a2e6c4p-1, 0x1.a73bb35e771c7p-3, 0x1.cda6124e8fa0dp-6,
    0x1.51dbea16bb711p-10, 0x1.49afb8c19cf16p-18};
static const real LOG_GAMMA_BOTTOM[] = {
    0x1p+0, 0x1.5a236ee1528e6p+0, 0x1.5609c9ac090eap-1, 0x1.2afb980ec805dp-3, 0x1.b62383843fc7bp-7,
    0x1.83e2876facdd7p-12};

/* df log(t's density at 0 / the normal's), in 1 / df <= 1. Relative error 3.0e-19. */
static const real STUDENT_TOP[] = {
    -0x1p-2, -0x1.319134107da2ep+2, -0x1.79c0792f505cfp+5, -0x1.210d8639b0c6bp+8, -0x1.26b62f2d04661p+10,
    -0x1.95377496bed28p+11, -0x1.718b4c0ea2a25p+12, -0x1.a70ba6e25176cp+12, -0x1.0ecd6bef5f921p+12,
    -0x1.274579d734b66p+10, -0x1.741c76b56617fp+6, -0x1.e1c5803980e6ap-2};
static const real STUDENT_BOTTOM[] = {
    0x1p+0, 0x1.319134107da2ep+4, 0x1.7a15ce84a5b31p+7, 0x1.21d93c5c665eap+10, 0x1.28ab190d2e449p+12,
    0x1.9b22c1fdf75d6p+13, 0x1.7d52f43cbe743p+14, 0x1.c5dd699fd7d2p+14, 0x1.41433c4dad677p+14,
    0x1.d94638e37ec27p+12, 0x1.271636bee2207p+10, 0x1.9b786d04016cep+5};

/* exp(z^2 / 2) P(Z > z), for 0 <= z <= 1e9. Relative error 1.0e-17. */
static const real MILLS_TOP[] = {
    0x1p-1, 0x1.b6bc3db7a489ap-1, 0x1.737f6b58edf4cp-1, 0x1.92c956cb6aa33p-2, 0x1.331e1953750f9p-3,
    0x1.56dea8d028e86p-5, 0x1.1b9faf44a522dp-7, 0x1.58024f626191fp-10, 0x1.26317d04aa762p-13, 0x1.432c87f35bf05p-17,
    0x1.5fbd293443195p-22};
static const real MILLS_BOTTOM[] = {
    0x1p+0, 0x1.417f33ab231e5p+1, 0x1.7a4429e8bfe71p+1, 0x1.13cdd744a5c8fp+1, 0x1.15a4f37a6cc5cp+0,
    0x1.966b7f38b701p-2, 0x1.baffcd8100794p-4, 0x1.693437510586ap-6, 0x1.b250d413806dbp-9, 0x1.7193e11d88ffp-12,
    0x1.9509d9cd5bdbbp-16, 0x1.b8d6df8b5abc6p-21};

/* ppf(1/2 + q) / q, in 3/16 - q^2 >= 0. Relative error 2.0e-18. */
static const real NORMAL_CENTRE_TOP[] = {
    0x1.bafe907dae109p+1, 0x1.56b8a9ade1255p+7, 0x1.9eacf1724bd6ap+11, 0x1.f28bcdc8e82adp+14, 0x1.39689e0c61b8ap+17,
    0x1.8eb4c048cbf3fp+18, 0x1.c9534ef882d11p+18, 0x1.6a3ae8020ede6p+17, 0x1.5eb4598f47ca5p+13};
static const real NORMAL_CENTRE_BOTTOM[] = {
    0x1p+0, 0x1.a644905511121p+5, 0x1.14297f7660d65p+10, 0x1.6df0fb8e6584p+13, 0x1.04c433dfe2df4p+16,
    0x1.88a615631e835p+17, 0x1.1ee5a7908519dp+18, 0x1.50bc63540847cp+17, 0x1.8e8d7e9e469cep+14};

/* isf(p), in sqrt(-log p) - 1.5 <= 26. Relative error 4.0e-17. */
static const real NORMAL_TAIL_TOP[] = {
    0x1.4059f9ed66584p+0, 0x1.25974af4e4d36p+2, 0x1.9f673ad1e7d8ap+2, 0x1.33bdd5d82f3aep+2, 0x1.0bc22ee908ae7p+1,
    0x1.1e58b3aa2b55p-1, 0x1.7855c1503ee45p-4, 0x1.22cd549ee9744p-7, 0x1.e1e20e62c4749p-12, 0x1.6caf2047f7be6p-17,
    0x1.66b6768ac7763p-24};
static const real NORMAL_TAIL_BOTTOM[] = {
    0x1p+0, 0x1.23d914cfd5c6bp+1, 0x1.11f417ee2c92ap+1, 0x1.14872ba36cd05p+0, 0x1.4831cade69c9dp-2,
    0x1.d2492f4bec89cp-5, 0x1.7dc1831153571p-8, 0x1.490245af3fa8dp-12, 0x1.fdce3dd55fa12p-18, 0x1.fb4b1f1802a88p-25,
    0x1.942f7db5a5a86p-51};

/* atan(x) / (pi x), in x^2 <= 1. Relative error 6.0e-18. */
static const real ARCTAN_TOP[] = {
    0x1.45f306dc9c883p-2, 0x1.9830cee576e51p-1, 0x1.73bfe7c53843ep-1, 0x1.2bc5f7a2ca0e8p-2, 0x1.9e3d02da5e8cdp-5,
    0x1.8550d8dc7cb0cp-9, 0x1.ad3457da7e11fp-16};
static const real ARCTAN_BOTTOM[] = {
    0x1p+0, 0x1.6b42449508cdcp+1, 0x1.83752ff807d8ap+1, 0x1.8103b423931cdp+0, 0x1.65776708cdd18p-2,
    0x1.0d9e073b536f8p-5, 0x1.afdbcb35200f5p-11};

/* tan(pi x) / x, in x^2 <= 1/16. Relative error 2.0e-17. */
static const real TAN_TOP[] = {
    0x1.921fb54442d18p+1, -0x1.fd21c029a3d0fp+1, 0x1.b7a30e5e73ac4p-1, -0x1.7252c2cef9799p-6};
static const real TAN_BOTTOM[] = {
    0x1p+0, -0x1.239518c71226cp+2, 0x1.231272b081dc2p+1, -0x1.9a6b1447229ep-3};

/* (e^x - 1 - x) / x^2, for |x| <= 1/2 */
static const real EXPM1_SERIES[] = {
    0x1p-1, 0x1.5555555555555p-3, 0x1.555555555558ep-5, 0x1.111111111112p-7, 0x1.6c16c16c02003p-10,
    0x1.a01a01a00ef0fp-13, 0x1.a01a01f8a44eap-16, 0x1.71de3a84a10c3p-19, 0x1.27e450c2e35f7p-22,
    0x1.ae63a07779c78p-26, 0x1.201cd8001288bp-29, 0x1.6267cf434f12cp-33};

/* Stirling's series for log gamma(a), in 1 / a: exact to rounding from a = 10 */
static const real STIRLING_SERIES[] = {
    0x0p+0, 0x1.5555555555555p-4, 0x0p+0, -0x1.6c16c16c16c17p-9, 0x0p+0, 0x1.a01a01a01a01ap-11, 0x0p+0,
    -0x1.3813813813814p-11, 0x0p+0, 0x1.b951e2b18ff23p-11, 0x0p+0, -0x1.f6ab0d9993c7dp-10, 0x0p+0,
    0x1.a41a41a41a41ap-8, 0x0p+0, -0x1.e4286cb0f5398p-6, 0x0p+0, 0x1.6fe96381e068p-3};

/* Term m, from 1, has m / 2 + 1 coefficients. See uniform_series. */
#define UNIFORM_TERMS 26
static const real UNIFORM_SERIES[] = {
    -0x1.5555555555555p-2, 0x1.5555555555555p-4, -0x1.5555555555555p-4, -0x1.e573ac901e574p-7,
    -0x1.e573ac901e574p-8, 0x1.2f684bda12f68p-10, -0x1.2f684bda12f68p-9, 0x1.2f684bda12f68p-10,
    0x1.71de3a556c734p-12, -0x1.71de3a556c734p-13, -0x1.71de3a556c734p-13, -0x1.76e06fec7273bp-13,
    0x1.192853f155d6dp-11, 0x1.43a2730abee4dp-16, 0x1.76e06fec7273bp-13, 0x1.48c5892f7cd83p-15,
    -0x1.ed284dc73b445p-15, 0x0p+0, 0x1.48c5892f7cd83p-16, -0x1.255370652afc1p-19, 0x1.255370652afc1p-17,
    -0x1.b422d7fc3203ap-18, 0x1.1d9ecf2e0e0fp-19, -0x1.255370652afc1p-19, -0x1.f1b22f594c6b5p-20,
    0x1.370f5d97cfc31p-18, -0x1.342e901bf6d61p-22, 0x1.579ae74b51005p-22, 0x1.f1b22f594c6b5p-21,
    0x1.bd6d21e4b4109p-21, -0x1.1664352ef08a5p-18, 0x1.15088fec19d2ap-18, 0x1.5ba542d6b7af8p-25,
    -0x1.5ba542d6b7af8p-26, -0x1.bd6d21e4b4109p-21, -0x1.7b5f9a2d0465cp-23, 0x1.4bf3a6e763d91p-21,
    -0x1.7440a21e3f341p-22, -0x1.c7be03b14c6dfp-29, -0x1.c7be03b14c6dfp-29, -0x1.7b5f9a2d0465cp-24,
    0x1.ccf5ceb7f0d9fp-28, -0x1.59b85b09f4a37p-25, 0x1.1e491f8ba16c1p-24, -0x1.15369746f7df7p-25,
    0x1.1ce512d8f7e8ap-29, -0x1.afedb4429f17dp-28, 0x1.ccf5ceb7f0d9fp-28, 0x1.6097d55c37c1cp-27,
    -0x1.8caad007beb9fp-25, 0x1.771c4d14806adp-25, -0x1.77a6c7d53031fp-30, 0x0p+0, -0x1.58e82f33e4f1ap-30,
    -0x1.6097d55c37c1cp-28, -0x1.2d2197c7a2faap-28, 0x1.077d64ceae9b5p-25, -0x1.074e1da5c9b09p-24,
    0x1.06032b8787454p-25, 0x1.0887b8591a6ccp-33, -0x1.2dac5315bda2bp-35, 0x1.7a39472756083p-35,
    0x1.2d2197c7a2faap-28, 0x1.f6e66d24d5c8ap-31, -0x1.59be6b0952f9fp-28, 0x1.f33d653773de7p-28,
    -0x1.2802dc941c0a9p-29, -0x1.0034f3058db89p-37, 0x1.54697d2e2e387p-37, 0x1.d483f6b0f514bp-36,
    0x1.f6e66d24d5c8ap-32, -0x1.c0d9b6edf2b0bp-36, 0x1.c0d9b6edf2b0bp-33, -0x1.25ea46967aa88p-31,
    0x1.2357e0bfc83acp-31, -0x1.82b5d0741d773p-33, 0x1.b4d365595061dp-38, -0x1.b4d365595061dp-39,
    0x1.ac4688385f425p-36, -0x1.c0d9b6edf2b0bp-36, -0x1.0070a87340428p-34, 0x1.a0b711bb486cp-32,
    -0x1.8a0fbc00c0f47p-31, 0x1.92631862684c7p-32, -0x1.bb913581ddabbp-38, 0x1.615c94ed3c0a7p-41,
    0x1.615c94ed3c0a7p-41, 0x1.a812ccd4dcdabp-38, 0x1.0070a87340428p-35, 0x1.ac9475c463659p-36,
    -0x1.e227047cefd25p-33, 0x1.698ba9427351bp-31, -0x1.916191c499e71p-31, 0x1.df82436e36b25p-33,
    0x1.0e1086f4ad4bep-41, -0x1.ad349a5839b19p-45, 0x1.58a9cd2b78368p-44, -0x1.19a1b408c06eep-43,
    -0x1.ac9475c463659p-36, -0x1.61ca701fd754ap-38, 0x1.4badc91dd9df5p-35, -0x1.8c701714b2dcbp-34,
    0x1.44955959cca41p-34, -0x1.dd3d4dcdc0705p-37, -0x1.54e69ee298dc4p-45, 0x0p+0, -0x1.a891df33a5b72p-45,
    -0x1.93a70f1f62806p-43, -0x1.61ca701fd754ap-39, 0x1.ef98008f5eec2p-44, -0x1.35bf00599b539p-40,
    0x1.168bf9f38917dp-38, -0x1.b7d0b3f3ea6f5p-38, 0x1.2b5e1cd8d046bp-38, -0x1.18a827b17744ap-40,
    0x1.85a0acf4eef3bp-46, -0x1.ffd5ebde95f5dp-48, 0x1.05ab31fd49764p-47, -0x1.e13669484bac7p-44,
    0x1.ef98008f5eec2p-44, 0x1.7ba0759769d7cp-42, -0x1.935a7cf0e0754p-39, 0x1.206e895688e84p-37,
    -0x1.3a08293e78403p-37, 0x1.94b59b88703a8p-39, -0x1.242b4db15c037p-45, 0x1.535bc550d423p-50,
    -0x1.c48f8cb7ac67fp-50, -0x1.371eb7b00b3ccp-48, -0x1.1c2858b21079fp-45, -0x1.7ba0759769d7cp-43,
    -0x1.3989bebb193cp-43, 0x1.af1d664142b28p-40, -0x1.af158869e2f61p-38, 0x1.791a421b9b6a8p-37,
    -0x1.0d21845df69c6p-37, 0x1.acce433def024p-40, 0x1.35e1cf102793ap-49, -0x1.15404966ddc3fp-53,
    0x1.15404966ddc3fp-54, -0x1.18908adb76184p-52, 0x1.f775d7ef1b598p-52, 0x1.3989bebb193cp-43,
    0x1.0104fc4369a3cp-45, -0x1.3135eb900d727p-42, 0x1.005fff2598825p-40, -0x1.6942a96e0adb8p-40,
    0x1.81c791d44881p-41, -0x1.81f7f0a4f20a7p-44, -0x1.6b7c44d64af35p-53, 0x1.5739e775a9764p-55,
    0x1.5739e775a9764p-55, 0x1.31fe517ed417dp-52, 0x1.49fa3ba242dedp-50, 0x1.0104fc4369a3cp-46,
    -0x1.283fe7950ad7bp-51, 0x1.bc5fdb5f90439p-48, -0x1.fd0261e37b9bbp-46, 0x1.17aaa3985a6ffp-44,
    -0x1.30752eb5bbcb1p-44, 0x1.301d36f73a59ep-45, -0x1.a01b3d692d7c5p-48, 0x1.8c754ec7ce0d7p-54,
    -0x1.44754cc6bbe3cp-56, 0x1.0a4897748d9a1p-56, -0x1.897dba60c7b3dp-56, 0x1.22d162ff29f4ep-51,
    -0x1.283fe7950ad7bp-51, -0x1.1ca914d71a27cp-49, 0x1.759deb5a52543p-46, -0x1.66b71a309d5f7p-44,
    0x1.31811718ad9ebp-43, -0x1.b735e07b145d6p-44, 0x1.87213d7ee7077p-46, -0x1.8ca2c717b6d5bp-53,
    0x1.90cc520fabe83p-58, 0x0p+0, 0x1.fff809011cdc5p-58, 0x1.e42d1b44c09f5p-56, 0x1.8ee42f9fbae25p-53,
    0x1.1ca914d71a27cp-50, 0x1.d2e7d5ca48b9p-51, -0x1.7b5c5db45b165p-47, 0x1.da2f81ee92015p-45,
    -0x1.1c7b664814ae4p-43, 0x1.4bcdbab67a3b2p-43, -0x1.4b86abf764df5p-44, 0x1.7959d7d056c7fp-47,
    0x1.7d79e87e251b5p-57, -0x1.abff7814b82fp-62, 0x1.0dc799bc2dd8p-63, -0x1.251bab36a143p-63,
    0x1.0e945d7f522a6p-60, -0x1.f9996fed4c881p-60, -0x1.d2e7d5ca48b9p-51};
