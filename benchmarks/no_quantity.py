"""Model-written sentences that have a number word or a month's name, and no quantity or date."""

TRAPS = """
No one came to see me.
Give me a second.
You may go.
That is the one I want.
Which one am I supposed to wear?
One of them is mine.
One day I will walk again.
You may first want to sit down.
I may second that motion.
We march first and rest later.
They march on.
May I have a second helping?
On second thought, leave it.
Wait one second.
First things first.
At one point I was asleep.
That is the point one has to make.
It is a second hand chair.
One never knows.
Put the blue one on.
This one is too heavy.
Thanks a million.
You are one in a million.
A thousand apologies.
I feel like a million dollars.
Let me put in my two cents.
We are on call twenty four seven.
It is fifty fifty.
Hindsight is twenty twenty.
He came at the eleventh hour.
I am on cloud nine.
Give me five.
High five!
One two three go!
Ready on three two one.
Put two and two together.
It takes two to tango.
One by one they left.
We met one on one.
It is a one to one talk.
I am back to square one.
Look after number one.
She is second to none.
He has a sixth sense.
I am in seventh heaven.
They gave me the third degree.
Oh no one told me.
Oh oh oh that hurts.
Call me one of these days.
The phone is the one on the left.
I need a room one can sleep in.
My back is sore in one place.
Is there a double bed?
I lost hundreds of photos.
Those who come in may sit here.
It is the last march of the day.
May the best one win.
The one pounds on the door and the other shouts.
We are dressed to the nines.
Which one is for me?
""".strip().splitlines()
