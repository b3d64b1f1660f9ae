using System;
using System.Buffers.Binary;
using System.Runtime.InteropServices;
using System.Security.Cryptography;
#if NET
using System.Runtime.Loader;
#endif

namespace Reckon.Transport
{
    /// <summary>
    /// The cryptography of the UDP transport, all of which is libsodium's. The imports take only pointers and
    /// numbers, so they need no marshalling code, and suit ahead-of-time compilers such as IL2CPP.
    /// </summary>
    internal static unsafe class Sodium
    {
        public const int KeySize = 32;
        public const int TagSize = 16;

        private const int NonceSize = 12;
#if (UNITY_IOS || UNITY_TVOS || UNITY_VISIONOS) && !UNITY_EDITOR
        private const string Library = "__Internal";
#else
        private const string Library = "libsodium";
#endif

#if NET
        // Linux distributions ship the library under a versioned name, which the runtime does not try.
        static Sodium()
        {
            AssemblyLoadContext.GetLoadContext(typeof(Sodium).Assembly)!.ResolvingUnmanagedDll += (_, name) =>
                name == Library && (NativeLibrary.TryLoad("libsodium.so.26", out IntPtr handle) || NativeLibrary.TryLoad("libsodium.so.23", out handle))
                    ? handle
                    : IntPtr.Zero;
        }
#endif

        /// <summary>Loads the library. Call it before anything else, any number of times.</summary>
        public static void Initialize()
        {
            try
            {
                Check(sodium_init() >= 0);
            }
            catch (DllNotFoundException e)
            {
                throw new DllNotFoundException(
                    "Reckon's UDP transport needs libsodium, which was not found. In a .NET or Godot project, run \"dotnet add package libsodium\". "
                    + "In Unity, put the library for each platform, from https://libsodium.org, in Assets/Plugins. "
                    + "On Debian or Ubuntu, \"apt install libsodium-dev\" also works. A ws:// or wss:// address needs no libsodium.",
                    e);
            }
        }

        public static byte[] NewPrivateKey()
        {
            var key = new byte[KeySize];
            fixed (byte* k = key)
            {
                randombytes_buf(k, (UIntPtr)KeySize);
            }
            return key;
        }

        public static byte[] PublicKey(ReadOnlySpan<byte> privateKey)
        {
            var key = new byte[KeySize];
            fixed (byte* q = key, n = privateKey.Slice(0, KeySize))
            {
                Check(crypto_scalarmult_curve25519_base(q, n) == 0);
            }
            return key;
        }

        /// <summary>Returns the X25519 secret that two keys share, or null if the public key is of low order.</summary>
        public static byte[]? SharedSecret(ReadOnlySpan<byte> privateKey, ReadOnlySpan<byte> publicKey)
        {
            var secret = new byte[KeySize];
            fixed (byte* q = secret, n = privateKey.Slice(0, KeySize), p = publicKey.Slice(0, KeySize))
            {
                return crypto_scalarmult_curve25519(q, n, p) == 0 ? secret : null;
            }
        }

        public static byte[] Sha256(ReadOnlySpan<byte> data)
        {
            var hash = new byte[KeySize];
            fixed (byte* h = hash, d = data)
            {
                Check(crypto_hash_sha256(h, d, (ulong)data.Length) == 0);
            }
            return hash;
        }

        public static byte[] HmacSha256(ReadOnlySpan<byte> key, ReadOnlySpan<byte> data)
        {
            var mac = new byte[KeySize];
            fixed (byte* m = mac, d = data, k = key.Slice(0, KeySize))
            {
                Check(crypto_auth_hmacsha256(m, d, (ulong)data.Length, k) == 0);
            }
            return mac;
        }

        /// <summary>Encrypts with ChaCha20-Poly1305 and Noise's nonce. The output has a tag more than the input.</summary>
        public static void Encrypt(ReadOnlySpan<byte> key, ulong number, ReadOnlySpan<byte> associated, ReadOnlySpan<byte> plain, Span<byte> output)
        {
            Span<byte> nonce = stackalloc byte[NonceSize];
            WriteNonce(nonce, number);
            fixed (byte* c = output.Slice(0, plain.Length + TagSize), m = plain, ad = associated, n = nonce, k = key.Slice(0, KeySize))
            {
                Check(crypto_aead_chacha20poly1305_ietf_encrypt(c, null, m, (ulong)plain.Length, ad, (ulong)associated.Length, null, n, k) == 0);
            }
        }

        /// <summary>Undoes <see cref="Encrypt"/>, and returns whether the input was authentic.</summary>
        public static bool Decrypt(ReadOnlySpan<byte> key, ulong number, ReadOnlySpan<byte> associated, ReadOnlySpan<byte> input, Span<byte> plain)
        {
            Span<byte> nonce = stackalloc byte[NonceSize];
            WriteNonce(nonce, number);
            fixed (byte* m = plain.Slice(0, input.Length - TagSize), c = input, ad = associated, n = nonce, k = key.Slice(0, KeySize))
            {
                return crypto_aead_chacha20poly1305_ietf_decrypt(m, null, null, c, (ulong)input.Length, ad, (ulong)associated.Length, n, k) == 0;
            }
        }

        private static void WriteNonce(Span<byte> nonce, ulong number)
        {
            nonce.Clear();
            BinaryPrimitives.WriteUInt64LittleEndian(nonce.Slice(4), number);
        }

        private static void Check(bool succeeded)
        {
            if (!succeeded)
            {
                throw new CryptographicException("A call of libsodium failed.");
            }
        }

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl, ExactSpelling = true)]
        private static extern int sodium_init();

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl, ExactSpelling = true)]
        private static extern void randombytes_buf(byte* buffer, UIntPtr size);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl, ExactSpelling = true)]
        private static extern int crypto_scalarmult_curve25519_base(byte* publicKey, byte* privateKey);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl, ExactSpelling = true)]
        private static extern int crypto_scalarmult_curve25519(byte* secret, byte* privateKey, byte* publicKey);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl, ExactSpelling = true)]
        private static extern int crypto_hash_sha256(byte* hash, byte* data, ulong length);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl, ExactSpelling = true)]
        private static extern int crypto_auth_hmacsha256(byte* mac, byte* data, ulong length, byte* key);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl, ExactSpelling = true)]
        private static extern int crypto_aead_chacha20poly1305_ietf_encrypt(
            byte* cipher, ulong* cipherLength, byte* plain, ulong plainLength, byte* associated, ulong associatedLength, byte* unused, byte* nonce, byte* key);

        [DllImport(Library, CallingConvention = CallingConvention.Cdecl, ExactSpelling = true)]
        private static extern int crypto_aead_chacha20poly1305_ietf_decrypt(
            byte* plain, ulong* plainLength, byte* unused, byte* cipher, ulong cipherLength, byte* associated, ulong associatedLength, byte* nonce, byte* key);
    }
}
