using System;
using System.Collections.Generic;

namespace Reckon.Wire
{
    /// <summary>The body of a redirect, or of a list of a cluster's servers.</summary>
    internal sealed class ClusterNotice
    {
        public List<string> Addresses { get; private set; } = new List<string>();

        public string Room { get; private set; } = "";

        public byte[] Pass { get; private set; } = Array.Empty<byte>();

        public TimeSpan Wait { get; private set; }

        public TimeSpan Silence { get; private set; }

        public bool Hold { get; private set; }

        public static ClusterNotice Read(ReadOnlyMemory<byte> body)
        {
            var reader = new MsgpackReader(body);
            var notice = new ClusterNotice();
            for (int keys = reader.MapHeader(); keys > 0; keys--)
            {
                switch (reader.String())
                {
                    case "addresses": notice.Addresses = reader.List(ushort.MaxValue, "addresses", source => source.String()); break;
                    case "room": notice.Room = reader.String(); break;
                    case "pass": notice.Pass = reader.Bytes().ToArray(); break;
                    case "wait": notice.Wait = Welcome.ReadSeconds(reader); break;
                    case "silence": notice.Silence = Welcome.ReadSeconds(reader); break;
                    case "hold": notice.Hold = reader.Bool(); break;
                    default: reader.Skip(); break;
                }
            }
            return notice;
        }
    }
}
