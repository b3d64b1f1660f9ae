using System;
using System.Text;
using static Reckon.Transport.Durations;

namespace Reckon.Transport
{
    /// <summary>Where datagrams for one address of the server go. One that cannot be sent is lost like any other.</summary>
    internal interface IDatagramSender
    {
        void Send(byte[] datagram, int length);
    }

    /// <summary>What a server's welcome gives.</summary>
    internal sealed class UdpWelcome
    {
        public byte[] StaticKey { get; set; } = Array.Empty<byte>();

        public byte[] SendKey { get; set; } = Array.Empty<byte>();

        public byte[] ReceiveKey { get; set; } = Array.Empty<byte>();

        public uint ConnectionId { get; set; }

        public int MaxMessage { get; set; }

        /// <summary>The server's time since 1970, from which its stamps count.</summary>
        public TimeSpan ServerTime { get; set; }

        /// <summary>The local time of the first hello that this may be the answer to.</summary>
        public TimeSpan AskedAt { get; set; }
    }

    /// <summary>The client's side of the Noise NX handshake with one address, as docs/protocol-udp.md has it.</summary>
    internal sealed class Handshake
    {
        private const byte Version = 2;
        private const byte ChaChaPoly = 1;
        private const byte HelloType = 0x80, CookieType = 0x81, WelcomeType = 0x82, VersionType = 0x83;
        private const int EchoSize = 8, CookieSize = 16, TermsSize = 16;
        private const int WelcomeSize = (2 * Sodium.KeySize) + TermsSize + (2 * Sodium.TagSize);
        private const int MaxMessageLimit = 256 << 20;
        private static readonly byte[] Prologue = { (byte)'R', (byte)'K', (byte)'N', Version };

        private readonly IDatagramSender sender;
        private readonly byte[] privateKey;
        private readonly byte[] publicKey;
        private readonly byte[] hello = new byte[1 + 4 + Sodium.KeySize + 1 + CookieSize];
        private TimeSpan? firstHello;
        private TimeSpan askedAt;
        private TimeSpan nextHello;
        private TimeSpan interval = Milliseconds(200);

        public Handshake(IDatagramSender sender, byte[] privateKey)
        {
            this.sender = sender;
            this.privateKey = privateKey;
            publicKey = Sodium.PublicKey(privateKey);
            var writer = new ByteWriter(hello);
            writer.Byte(HelloType);
            writer.Bytes(Prologue);
            writer.Bytes(publicKey);
            writer.Byte(ChaChaPoly);
        }

        private Span<byte> Cookie => hello.AsSpan(hello.Length - CookieSize);

        /// <summary>Sends the hello, or repeats it, if it is time to.</summary>
        public void Tick(TimeSpan now)
        {
            if (firstHello == null)
            {
                firstHello = askedAt = now;
            }
            if (now >= nextHello)
            {
                sender.Send(hello, hello.Length);
                nextHello = now + interval;
                interval = Min(interval * 1.5, Milliseconds(500));
            }
        }

        /// <summary>Returns the welcome if the datagram is one. It throws if the server has another version.</summary>
        public UdpWelcome? Receive(TimeSpan now, ReadOnlySpan<byte> datagram)
        {
            if (datagram.Length <= 1 + EchoSize || !datagram.Slice(1, EchoSize).SequenceEqual(publicKey.AsSpan(0, EchoSize)))
            {
                return null;
            }
            ReadOnlySpan<byte> body = datagram.Slice(1 + EchoSize);
            switch (datagram[0])
            {
                case CookieType when body.Length == CookieSize && !body.SequenceEqual(Cookie):
                    if (askedAt == firstHello)
                    {
                        askedAt = now; // No hello before the first cookie can be welcomed.
                    }
                    body.CopyTo(Cookie);
                    (nextHello, interval) = (now, Milliseconds(200));
                    Tick(now);
                    return null;
                case VersionType when body.Length == 1 && body[0] != Version:
                    throw new ConnectionException(
                        CloseReason.Version, $"wrong version: the server has version {body[0]} of the UDP protocol, and this client has {Version}");
                case WelcomeType when body.Length == WelcomeSize:
                    return ReadWelcome(body);
                default:
                    return null;
            }
        }

        private UdpWelcome? ReadWelcome(ReadOnlySpan<byte> body)
        {
            var noise = new SymmetricState();
            noise.MixHash(Prologue);
            noise.MixHash(publicKey);
            noise.MixHash(default); // the first message's payload

            var reader = new ByteReader(body);
            ReadOnlySpan<byte> ephemeralKey = reader.Bytes(Sodium.KeySize);
            noise.MixHash(ephemeralKey);
            byte[]? staticKey = noise.MixKeyAndDecrypt(Sodium.SharedSecret(privateKey, ephemeralKey), reader.Bytes(Sodium.KeySize + Sodium.TagSize));
            byte[]? terms = staticKey == null ? null : noise.MixKeyAndDecrypt(Sodium.SharedSecret(privateKey, staticKey), reader.Rest());
            if (staticKey == null || terms == null)
            {
                return null;
            }

            (byte[] sendKey, byte[] receiveKey) = noise.Hkdf(default);
            reader = new ByteReader(terms);
            return new UdpWelcome
            {
                StaticKey = staticKey,
                SendKey = sendKey,
                ReceiveKey = receiveKey,
                ConnectionId = (uint)reader.Number(4),
                MaxMessage = (int)Math.Min(reader.Number(4), MaxMessageLimit),
                ServerTime = new TimeSpan(reader.Number(8) / 100),
                AskedAt = askedAt,
            };
        }

        /// <summary>The object of this name in the Noise specification.</summary>
        private sealed class SymmetricState
        {
            // The name has exactly the size of a hash, so it is not padded.
            private static readonly byte[] ProtocolName = Encoding.ASCII.GetBytes("Noise_NX_25519_ChaChaPoly_SHA256");

            private byte[] hash = ProtocolName;
            private byte[] chainingKey = ProtocolName;

            public void MixHash(ReadOnlySpan<byte> data) => hash = Sodium.Sha256(Join(hash, data));

            public (byte[] First, byte[] Second) Hkdf(ReadOnlySpan<byte> input)
            {
                byte[] key = Sodium.HmacSha256(chainingKey, input);
                byte[] first = Sodium.HmacSha256(key, new byte[] { 1 });
                return (first, Sodium.HmacSha256(key, Join(first, new byte[] { 2 })));
            }

            /// <summary>MixKey and then DecryptAndHash. Returns null without a secret, or for data that is not authentic.</summary>
            public byte[]? MixKeyAndDecrypt(byte[]? secret, ReadOnlySpan<byte> data)
            {
                if (secret == null)
                {
                    return null;
                }
                byte[] key;
                (chainingKey, key) = Hkdf(secret);
                var plain = new byte[data.Length - Sodium.TagSize];
                bool authentic = Sodium.Decrypt(key, 0, hash, data, plain);
                MixHash(data);
                return authentic ? plain : null;
            }

            private static byte[] Join(ReadOnlySpan<byte> first, ReadOnlySpan<byte> second)
            {
                var joined = new byte[first.Length + second.Length];
                first.CopyTo(joined);
                second.CopyTo(joined.AsSpan(first.Length));
                return joined;
            }
        }
    }
}
