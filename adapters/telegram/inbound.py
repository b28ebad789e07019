"""Turns messages and button presses into what the pipeline takes."""

from collections.abc import Collection

from adapters.telegram.reading import read_text
from adapters.telegram.updates import Chat, Message, Press, User
from bot.core.messages import Address, Inbound, Room, Sender

CHANNEL = "telegram"
# In order: an animation also comes as a document, and a venue as a location.
MEDIA = {
    "animation": "an animation",
    "live_photo": "a photo",
    "photo": "a photo",
    "sticker": "a sticker",
    "voice": "a voice message",
    "video_note": "a video message",
    "video": "a video",
    "audio": "an audio file",
    "document": "a file",
    "venue": "a place",
    "location": "a location",
    "contact": "a contact",
    "poll": "a poll",
    "checklist": "a checklist",
    "dice": "a dice roll",
    "game": "a game",
    "story": "a story",
    "paid_media": "paid media",
    "rich_message": "a rich message",
}


def from_message(message: Message, fields: Collection[str], me: User) -> Inbound | None:
    """None for a bot's message or a service message. `fields` names all that the message came with."""
    if message.sender_chat:
        sender = Sender(CHANNEL, "", message.sender_chat.title)
    elif message.author and not message.author.is_bot:
        sender = _sender(message.author)
    else:
        return None
    unreadable = "" if message.text else next((name for field, name in MEDIA.items() if field in fields), "")
    if not message.chat or not (message.text or message.caption or unreadable):
        return None
    text, addressed = _read(message, me)
    quote, replied = "", message.reply_to_message
    # In a topic, a message that replies to nothing is given the topic's creation as its parent.
    if replied and replied.forum_topic_created is None:
        addressed |= replied.author is not None and replied.author.id == me.id
        quote = _read(replied)[0]
    if message.quote:
        quote = read_text(message.quote.text, message.quote.entities)[0]
    address, room = _place(message.chat, message, reply_to=str(message.message_id))
    return Inbound(
        f"{me.id}:{address.chat}:{message.message_id}",  # each bot numbers a private chat's messages afresh
        address,
        sender,
        text,
        room,
        addressed,
        me.username,
        quote,
        forwarded=message.forward_origin is not None or message.is_automatic_forward or message.via_bot is not None,
        unreadable=unreadable,
    )


def from_press(press: Press, me: User) -> Inbound | None:
    if press.author.is_bot or not (press.data and press.message and press.message.chat):
        return None
    address, room = _place(press.message.chat, press.message, reply_to=str(press.message.message_id))
    return Inbound(f"press:{press.id}", address, _sender(press.author), press.data, room, True, me.username)


def _read(message: Message, me: User | None = None) -> tuple[str, bool]:
    return read_text(
        message.text or message.caption, message.entities if message.text else message.caption_entities, me
    )


def _sender(user: User) -> Sender:
    return Sender(CHANNEL, str(user.id), f"{user.first_name} {user.last_name}".strip() or user.username)


def _place(chat: Chat, message: Message, reply_to: str) -> tuple[Address, Room | None]:
    chat_id = str(chat.id)
    # A chain of replies has a thread id too, which names no topic.
    topic = str(message.message_thread_id) if message.is_topic_message and message.message_thread_id else ""
    if chat.type == "private":
        return Address(CHANNEL, chat_id, topic), None
    room = Room(f"group:{chat_id}:topic:{topic}", chat_id, (topic,)) if topic else Room(f"group:{chat_id}", chat_id)
    return Address(CHANNEL, chat_id, topic, reply_to), room
