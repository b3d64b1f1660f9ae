using System;
using System.Collections.Generic;
using Reckon.Drawing;
using Reckon.Joining;
using Reckon.Messaging;

namespace Reckon
{
    /// <summary>
    /// A player's session with a Reckon server. Make one, declare the game's entities, inputs, events and calls, and
    /// then call <see cref="Update()"/> once in each frame. It resumes after a timeout, and follows a cluster, by itself.
    /// </summary>
    /// <remarks>Use it from one thread. All callbacks run on that thread, during Update.</remarks>
    public sealed partial class Client : IDisposable
    {
        private readonly ClientOptions options;
        private readonly Game game;
        private readonly Link link;
        private readonly Messenger messenger;
        private readonly Dictionary<(string Kind, string Name), object> declared = new Dictionary<(string, string), object>();

        /// <summary>Starts to join a server, and returns at once.</summary>
        /// <param name="address">"udp://host:port#key", "host:port" to trust whoever answers, or a "ws://" or "wss://" URL.</param>
        /// <param name="options">The settings, which are copied. Null means the defaults.</param>
        /// <exception cref="ArgumentException">The address or a setting is not valid.</exception>
        /// <exception cref="DllNotFoundException">The address is for UDP, and libsodium is not installed.</exception>
        public Client(string address, ClientOptions? options = null)
        {
            _ = address ?? throw new ArgumentNullException(nameof(address));
            this.options = (options ?? new ClientOptions()).Copy();
            game = new Game(Warn);
            link = new Link(address, this.options, () => messenger!.Received);
            messenger = new Messenger(game, link, ReportLoss);
        }

        /// <summary>The client has joined a room, moved to another, or resumed. Every earlier entity has exited by then.</summary>
        public event Action<string>? RoomJoined;

        /// <summary>All that the player saw on joining the room has entered. It is the time to lift a loading screen.</summary>
        public event Action? Synced;

        /// <summary>
        /// The session has ended for good, other than by <see cref="Dispose"/>. The entities stay as they were. If
        /// nothing handles this, Update throws the exception instead.
        /// </summary>
        public event Action<ConnectionException>? Closed;

        /// <summary>Reliable events may have been lost, or the server has refused one. If nothing handles this, it is a warning.</summary>
        public event Action<MessageException>? EventsLost;

        /// <summary>
        /// The game has declared something that the server lacks, or has sent a value that did not fit its field.
        /// If nothing handles this, the text goes to the standard error.
        /// </summary>
        public event Action<string>? Warning;

        /// <summary>Whether a server has welcomed the present connection. It is false while resuming, and after the end.</summary>
        public bool IsConnected => link.IsWelcomed;

        /// <summary>Whether <see cref="Synced"/> has been raised for the present room.</summary>
        public bool IsSynced { get; private set; }

        /// <summary>Why the session has ended for good, or null.</summary>
        public ConnectionException? Error => link.Error;

        /// <summary>The address of the present server, which in a cluster can change.</summary>
        public string Server => link.Address;

        /// <summary>The player's ID. Like the other facts about the room, it is zero until the client has joined.</summary>
        public Guid PlayerId => game.World?.Welcome.Player ?? Guid.Empty;

        /// <summary>The room's name.</summary>
        public string Room => game.World?.Welcome.Room ?? "";

        /// <summary>The room's random seed, which the server and all its clients share.</summary>
        public ulong Seed => game.World?.Welcome.Seed ?? 0;

        /// <summary>The number of ticks in a second.</summary>
        public double TickRate => game.World?.Welcome.TickRate ?? 0;

        /// <summary>The server's tick that is being drawn. Fields change and events arrive as their tick is drawn.</summary>
        public double Tick => game.World?.Timeline.Drawn ?? 0;

        /// <summary>The tick at which the entities with tick steps are drawn, or 0 if there are none.</summary>
        public double PredictedTick => game.World?.Scene.IsEmpty == false ? game.World.Scene.PredictedTick : 0;

        /// <summary>The server's clock, as of the latest update. It is the start of 1970 while there is no connection.</summary>
        public DateTimeOffset ServerTime => DateTimeOffset.FromUnixTimeSeconds(0) + link.ServerTime(messenger.Now);

        /// <summary>How many of the game's reliable events the server has yet to confirm.</summary>
        public int Unconfirmed => messenger.Unconfirmed;

        /// <summary>Figures on how the client is doing.</summary>
        public ClientStats Stats => game.World is World world
            ? new ClientStats(link.Stats, new TimeSpan((long)(world.Timeline.Delay / TickRate * TimeSpan.TicksPerSecond)), world.Corrections)
            : new ClientStats(link.Stats, TimeSpan.Zero, 0);

        internal World? World => game.World;

        /// <summary>
        /// Declares the class of one of the server's entity types. Like the other declarations, it must come before
        /// the first update. After that it returns the same object again.
        /// </summary>
        public EntitySet<T> Entities<T>(string name)
            where T : class, IFields, new() =>
            Find<EntitySet<T>>("type", name) ?? Declare("type", name, new EntitySet<T>(game, name), set => game.Entities.Add(name, set.Binding));

        /// <summary>Declares an input that has fields.</summary>
        public InputType<T> Input<T>(string name)
            where T : IFields, new() => Input(name, Codec.Of<T>());

        /// <summary>Declares an input of any type, such as <c>Codec.Bool</c>.</summary>
        public InputType<T> Input<T>(string name, Codec<T> codec) =>
            Find<InputType<T>>("input", name) ?? Declare("input", name, new InputType<T>(game, name, codec), input => game.Inputs.Add(name, input.Binding));

        /// <summary>Declares an event whose value has fields.</summary>
        public EventType<T> Event<T>(string name)
            where T : IFields, new() => Event(name, Codec.Of<T>());

        /// <summary>Declares an event with a value of any type, such as <c>Codec.String</c>.</summary>
        public EventType<T> Event<T>(string name, Codec<T> codec) =>
            Find<EventType<T>>("message", name) ?? Declare("message", name, new EventType<T>(messenger, name, codec), type => game.Messages.Add(name, type.Binding));

        /// <summary>Declares a call whose request and reply have fields.</summary>
        public CallType<TRequest, TReply> Call<TRequest, TReply>(string name)
            where TRequest : IFields, new()
            where TReply : IFields, new() => Call(name, Codec.Of<TRequest>(), Codec.Of<TReply>());

        /// <summary>Declares a call with a request and a reply of any types.</summary>
        public CallType<TRequest, TReply> Call<TRequest, TReply>(string name, Codec<TRequest> request, Codec<TReply> reply) =>
            Find<CallType<TRequest, TReply>>("message", name)
            ?? Declare("message", name, new CallType<TRequest, TReply>(messenger, name, request, reply), type => game.Messages.Add(name, type.Binding));

        /// <summary>Whether the player owns the entity of an ID.</summary>
        public bool Owns(long id) => game.World?.Find(id)?.IsOwned == true;

        /// <summary>Whether the client has the entity of an ID only as a marker, without most of its fields.</summary>
        public bool IsMarker(long id) => game.World?.Find(id)?.IsMarker == true;

        /// <summary>
        /// Returns where in the world an entity is drawn, or null if there is none or it has no position. Use it for
        /// an entity that may be attached to another, whose own position is then only an offset.
        /// </summary>
        public Vec3? WorldPosition(long id) => game.World?.Find(id) is Entity entity && entity.TryGetWorldPosition(out Vec3 position) ? position : (Vec3?)null;

        /// <summary>
        /// Leaves the game. It waits a moment for the server to be told. Calls that await a reply fail, and no
        /// later update does anything.
        /// </summary>
        public void Dispose()
        {
            hasEnded = true;
            link.End(new ConnectionException(CloseReason.Closed));
            link.Release();
            messenger.End();
        }

        private THandle? Find<THandle>(string kind, string name)
            where THandle : class
        {
            _ = name ?? throw new ArgumentNullException(nameof(name));
            return !declared.TryGetValue((kind, name), out object? known) ? null
                : known as THandle ?? throw new InvalidOperationException($"The {kind} \"{name}\" has been declared with another type.");
        }

        private THandle Declare<THandle>(string kind, string name, THandle handle, Action<THandle> register)
            where THandle : class
        {
            if (hasUpdated)
            {
                throw new InvalidOperationException($"Declare the {kind} \"{name}\" before the client's first update.");
            }
            register(handle);
            declared.Add((kind, name), handle);
            return handle;
        }

        private void Warn(string warning)
        {
            if (Warning != null)
            {
                Warning(warning);
            }
            else
            {
                Console.Error.WriteLine("Reckon: " + warning);
            }
        }

        private void ReportLoss(MessageException loss)
        {
            if (EventsLost == null)
            {
                game.Warn("events were lost: " + loss.Message);
            }
            game.Invoke(EventsLost, loss);
        }
    }
}
