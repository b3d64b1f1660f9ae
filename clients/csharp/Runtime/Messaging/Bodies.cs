using System;
using System.IO;
using System.IO.Compression;
using Reckon.Wire;

namespace Reckon.Messaging
{
    /// <summary>Decompresses the bodies of events, calls and replies.</summary>
    internal static class Bodies
    {
        public const int MaxLength = 16 << 20;

        public static ReadOnlyMemory<byte> Open(in Message message, ReadOnlyMemory<byte> body) => message.Compressed ? Inflate(body) : body;

        private static ReadOnlyMemory<byte> Inflate(ReadOnlyMemory<byte> body)
        {
            using var source = new DeflateStream(new MemoryStream(body.ToArray()), CompressionMode.Decompress);
            var data = new byte[1024];
            int length = 0;
            try
            {
                for (int count = 1; count > 0 && length <= MaxLength; length += count)
                {
                    if (length == data.Length)
                    {
                        Array.Resize(ref data, Math.Min(2 * length, MaxLength + 1));
                    }
                    count = source.Read(data, length, data.Length - length);
                }
            }
            catch (Exception e) when (e is InvalidDataException or IOException)
            {
                throw new ProtocolException("a compressed value is not valid", e);
            }
            return length <= MaxLength ? data.AsMemory(0, length) : throw new ProtocolException($"a compressed value has over {MaxLength} bytes");
        }
    }
}
