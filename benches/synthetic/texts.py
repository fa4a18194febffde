"""What the synthetic voices read. The lists are model-written. Keep them out of any training data."""

#: (process, IPA of the first consonant, IPA of the child's substitute, words).
ONSET_ERRORS = [
    ("gliding", "ɹ", "w", "rabbit red rain ring road rock robot rocket"),
    ("gliding", "l", "w", "lion leaf lamp leg lemon"),
    ("gliding", "l", "j", "ladder lake light lollipop"),
    ("fronting", "k", "t", "cat cup key cake cow kite carrot coat"),
    ("fronting", "ɡ", "d", "goat gate girl game goose guitar"),
    ("fronting", "ʃ", "s", "shoe sheep shark shirt shell shovel"),
    ("fronting", "θ", "f", "thumb thief thunder thirsty"),
    ("stopping", "s", "t", "sun sock soap seal soup sandwich seven"),
    ("stopping", "f", "p", "fish foot fork five finger feather"),
    ("stopping", "v", "b", "van vase vest violin volcano"),
    ("stopping", "z", "d", "zoo zebra zipper"),
    ("stopping", "ð", "d", "this that those"),
    ("stopping", "dʒ", "d", "jam juice jump jacket jelly"),
    ("stopping", "tʃ", "t", "chain cherry chin"),
    ("deaffrication", "tʃ", "ʃ", "chair cheese chicken church"),
    ("voicing", "p", "b", "pig pencil pizza puppy paint"),
    ("voicing", "t", "d", "tiger table tooth towel toy"),
    ("voicing", "k", "ɡ", "king candle kitten corn"),
    ("backing", "d", "ɡ", "dog duck door doll"),
    ("interdental lisp", "s", "θ", "salt sailor circle seed sofa"),
]

#: For developing an accent's rules.
DEVELOPMENT_SENTENCES = """
My father parked the car near the garden.
She asked for a glass of cold water.
The new student will arrive on Tuesday.
We had a long walk after dinner.
The doctor wants to look at your shoulder.
There are four horses in the yard.
He lost his watch at the station.
Our class is going to dance tomorrow.
The secretary put the letter on the chair.
I can't hear the birds from here.
Her brother dropped a box of oranges.
That old mirror is very fragile.
Please hurry or we shall miss the start.
They grow tomatoes and herbs on the farm.
The poor dog was afraid of the fire.
It was a rather ordinary morning.
The nurse carried a pot of hot coffee.
Half of the path is covered in grass.
Nobody knew where the teacher had gone.
Your daughter has been working hard all year.
The idea of a party made them laugh.
A small boat came slowly towards the shore.
I am sorry that the shop is not open.
We waited for an hour outside the library.
Put the butter and the sugar in a bowl.
The children heard a story about a bear.
What sort of flowers do you want?
He took the last banana from the basket.
The weather is getting warmer every day.
Are you sure that the door was locked?
""".strip().splitlines()

#: For reporting only.
TEST_SENTENCES = """
The farmer keeps his tractor in a large barn.
My aunt takes a bath before supper.
A duke once lived in that castle.
The driver stopped at the corner of the park.
She bought a pair of purple socks.
We saw a fox running across the field.
The answer is in the first chapter.
He reads the newspaper on the train to work.
Their mother planted carrots near the wall.
It is necessary to wear a warm scarf.
The clock on the tower struck four.
I forgot to wash the forks and spoons.
The girls were singing a cheerful tune.
A fast river runs through the forest.
Her sister is afraid of spiders.
They will get married in November.
The soil in this valley is dark and fertile.
Turn off the light when you go upstairs.
Our neighbour has a lot of visitors.
The little boy threw his ball over the fence.
There is a chance of a storm this afternoon.
Tom borrowed a bottle of orange juice.
The sailors pulled the anchor out of the water.
Do not worry about the broken vase.
A tall man was standing by the branch.
The artist drew a picture of a deer.
You should always share your toys.
Thirty people came to the concert on Saturday.
The baker sells fresh bread at the market.
I thought the film was far too long.
The frog hopped onto a rock in the pond.
Her hair is shorter than it was last summer.
We need more paper for the computer.
The captain gave an order to his crew.
Nothing is better than a good night's sleep.
The stars are clear during the winter.
He passed the salt to his grandfather.
My answer surprised the other pupils.
The monkey climbed to the top of the tree.
Please remember to bring your dictionary.
""".strip().splitlines()
